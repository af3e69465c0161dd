package xds

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/snapshot"
)

// copyService is how a standby gets its copy. It is not ADS, so a standby can
// never be taken for a proxy. The request is a group's name. The first reply is
// empty, and each further one is a [snapshot.View] as JSON.
var copyService = grpc.ServiceDesc{
	ServiceName: "controlplane.v1.Standby",
	HandlerType: (*any)(nil),
	Streams: []grpc.StreamDesc{{
		StreamName: "Follow", ServerStreams: true,
		Handler: func(server any, grpcStream grpc.ServerStream) error { return server.(*Server).sendCopies(grpcStream) },
	}},
}

const (
	copyInterval = 250 * time.Millisecond
	maxCopySize  = 512 << 20

	// copyVersionKey is the metadata in which a standby names a version of the copy that it has.
	copyVersionKey = "controlplane-copy-version"
	// foreignCopyGracePeriod is how long a standby keeps the copy of another store, however well this store's views are proven.
	// That store's proxies connect in this time, and while they are held no view counts as proven.
	foreignCopyGracePeriod = 30 * time.Second
)

// sendCopies sends a standby each new proven view of its group.
func (s *Server) sendCopies(grpcStream grpc.ServerStream) error {
	var group wrapperspb.StringValue
	if err := grpcStream.RecvMsg(&group); err != nil {
		return err
	}
	source, ctx, hangUp := s.beginCall(grpcStream.Context())
	defer hangUp(nil)
	if err := s.admit(ctx, group.GetValue(), hangUp); err != nil {
		return err
	}
	if err := grpcStream.SendMsg(&wrapperspb.BytesValue{}); err != nil {
		return err
	}

	var sent map[snapshot.Type]string
	copyStore := storeOfCopy(ctx)
	servingSince := time.Now()
	tick := time.Tick(copyInterval)
	for {
		var view *snapshot.View
		set, _ := source.Cache().Set()
		switch {
		case set == nil:
			servingSince = time.Now()
		case set.Ownership.Holds(copyStore) && time.Since(servingSince) < foreignCopyGracePeriod:
			// The standby keeps what it has.
		default:
			view = source.Proven()[set.Resolve(group.GetValue())]
		}
		if view != nil && !maps.Equal(view.Versions(), sent) {
			data, err := json.Marshal(view)
			if err != nil {
				return err
			}
			if err := grpcStream.SendMsg(wrapperspb.Bytes(data)); err != nil {
				return err
			}
			sent = view.Versions()
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// storeOfCopy returns the store that made the calling standby's copy, or "" if the standby has none.
func storeOfCopy(ctx context.Context) string {
	versions := metadata.ValueFromIncomingContext(ctx, copyVersionKey)
	if len(versions) == 0 {
		return ""
	}
	return snapshot.StoreOf(versions[0])
}

// WithCopy returns a context with which [Follow] tells the server that the standby already has this view.
func WithCopy(ctx context.Context, view *snapshot.View) context.Context {
	return metadata.AppendToOutgoingContext(ctx, copyVersionKey, view.Types[snapshot.CDS].Version.String())
}

// Follow calls got with each proven view of a group, as JSON, until the
// connection ends. The first call has no data, and means that the server is up.
func Follow(ctx context.Context, conn *grpc.ClientConn, group string, got func(data []byte)) error {
	method := fmt.Sprintf("/%s/%s", copyService.ServiceName, copyService.Streams[0].StreamName)
	grpcStream, err := conn.NewStream(ctx, &copyService.Streams[0], method, grpc.MaxCallRecvMsgSize(maxCopySize))
	if err != nil {
		return err
	}
	_ = grpcStream.SendMsg(wrapperspb.String(group)) // RecvMsg gives the real cause of a failure.
	for {
		var reply wrapperspb.BytesValue
		if err := grpcStream.RecvMsg(&reply); err != nil {
			return err
		}
		got(reply.GetValue())
	}
}
