package xds

import (
	"context"
	"fmt"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/controlplane/internal/release"
)

// Phase is where a process of Envoy is in its life.
type Phase string

// The phases. Their names are part of the protocol.
const (
	Starting Phase = "starting" // The server only checks the credentials.
	Stopping Phase = "stopping"
	Stopped  Phase = "stopped"
)

// noticeService is how "controlplane envoy" speaks of its Envoy, with that proxy's credentials.
// The request is a Node, whose metadata has the phase and the process's secret. The reply is empty.
var noticeService = grpc.ServiceDesc{
	ServiceName: "controlplane.v1.Proxy",
	HandlerType: (*any)(nil),
	Streams: []grpc.StreamDesc{{ // As a stream, the call counts toward maxStreams.
		StreamName: "Notify",
		Handler:    func(server any, grpcStream grpc.ServerStream) error { return server.(*Server).takeNotice(grpcStream) },
	}},
}

const (
	phaseKey  = "phase"
	secretKey = "secret"
)

func (s *Server) takeNotice(grpcStream grpc.ServerStream) error {
	var node corev3.Node
	if err := grpcStream.RecvMsg(&node); err != nil {
		return err
	}
	if err := checkName(&node); err != nil {
		return err
	}
	source, ctx, hangUp := s.beginCall(grpcStream.Context())
	defer hangUp(nil)
	if err := s.admit(ctx, node.GetCluster(), hangUp); err != nil {
		return err
	}

	fields := node.GetMetadata().GetFields()
	phase := Phase(fields[phaseKey].GetStringValue())
	switch phase {
	case Starting:
	case Stopping, Stopped:
		process := release.ProcessName(fields[secretKey].GetStringValue())
		notice := release.Notice{ID: node.GetId(), Group: node.GetCluster(), Process: process, Stopped: phase == Stopped}
		if err := source.Notify(ctx, notice); err != nil {
			return status.Error(codes.Unavailable, err.Error())
		}
		s.options.Log.Info("proxy says that it is "+string(phase), "node", notice.ID, "process", process)
	default:
		return status.Errorf(codes.InvalidArgument, "the phase %q is unknown", truncateName(string(phase)))
	}
	return grpcStream.SendMsg(&emptypb.Empty{})
}

// Notify tells a server the phase of the process that has this secret: see [release.ProcessName].
func Notify(ctx context.Context, conn *grpc.ClientConn, group, id, secret string, phase Phase) error {
	metadata := &structpb.Struct{Fields: map[string]*structpb.Value{
		phaseKey:  structpb.NewStringValue(string(phase)),
		secretKey: structpb.NewStringValue(secret),
	}}
	method := fmt.Sprintf("/%s/%s", noticeService.ServiceName, noticeService.Streams[0].StreamName)
	return conn.Invoke(ctx, method, &corev3.Node{Id: id, Cluster: group, Metadata: metadata}, &emptypb.Empty{})
}
