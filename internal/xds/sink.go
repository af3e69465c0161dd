package xds

import (
	"context"
	"slices"
	"sync"

	"example.com/controlplane/internal/snapshot"
	metricsv3 "github.com/envoyproxy/go-control-plane/envoy/service/metrics/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// StreamMetrics takes one Envoy's metrics, under the same credentials as its config.
func (s *Server) StreamMetrics(grpcStream metricsv3.MetricsService_StreamMetricsServer) error {
	source, ctx, hangUp := s.beginCall(grpcStream.Context())
	defer hangUp(nil)
	first, err := grpcStream.Recv()
	if status.Code(err) == codes.ResourceExhausted {
		// A stream whose later message is too large ends too. Envoy then opens another, which ends here.
		s.reportTooLarge(ctx, source)
	}
	if err != nil {
		return err
	}

	node := first.GetIdentifier().GetNode()
	if err := checkName(node); err != nil {
		return err
	}
	if err := s.admit(ctx, node.GetCluster(), hangUp); err != nil {
		return err
	}
	record := source.Sink(ctx, node.GetCluster(), node.GetId())
	data, err := proto.Marshal(first)
	for err == nil && ctx.Err() == nil {
		if err := record(data); err != nil {
			return err
		}
		// Most messages come while nothing is being measured, and are never decoded.
		err = grpcStream.RecvMsg((*rawMessage)(&data))
	}
	hangUp(err)
	return context.Cause(ctx)
}

// reportTooLarge tells the source whose message was refused. That message held the node's name, so the connection has to tell.
func (s *Server) reportTooLarge(call context.Context, source Source) {
	owner := s.sinkOwners.only(call)
	if owner == nil || (s.options.Admit != nil && s.options.Admit(credentialsOf(call), owner.group) != nil) {
		return
	}
	owner.logged.Do(func() {
		s.options.Log.Warn("a proxy's figures are refused: it "+snapshot.TooLargeProblem, "node", owner.id, "remedy", snapshot.TooLargeRemedy)
	})

	ctx, cancel := context.WithCancel(context.WithoutCancel(call)) // gRPC has ended the call already.
	defer cancel()
	_ = source.Sink(ctx, owner.group, owner.id)(snapshot.TooLargeMessage()) // It is well formed.
}

// sinkOwners knows, by connection, the ADS streams of the proxies that have a metrics sink.
type sinkOwners struct {
	mu           sync.Mutex
	byConnection map[string][]*sinkOwner
}

type sinkOwner struct {
	group, id string
	logged    sync.Once
}

// add remembers a proxy until its stream ends.
func (o *sinkOwners) add(stream context.Context, group, id string) {
	connection := connectionOf(stream)
	owner := &sinkOwner{group: group, id: id}

	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byConnection == nil {
		o.byConnection = map[string][]*sinkOwner{}
	}
	o.byConnection[connection] = append(o.byConnection[connection], owner)
	context.AfterFunc(stream, func() { o.remove(connection, owner) })
}

func (o *sinkOwners) remove(connection string, owner *sinkOwner) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byConnection[connection] = slices.DeleteFunc(o.byConnection[connection], func(other *sinkOwner) bool { return other == owner })
	if len(o.byConnection[connection]) == 0 {
		delete(o.byConnection, connection)
	}
}

// only returns the proxy on a call's connection, or nil if there is not exactly one.
func (o *sinkOwners) only(call context.Context) *sinkOwner {
	o.mu.Lock()
	defer o.mu.Unlock()
	if owners := o.byConnection[connectionOf(call)]; len(owners) == 1 {
		return owners[0]
	}
	return nil
}

func connectionOf(call context.Context) string {
	if p, ok := peer.FromContext(call); ok {
		return p.Addr.String()
	}
	return ""
}
