package xds

import (
	"context"

	metricsv3 "github.com/envoyproxy/go-control-plane/envoy/service/metrics/v3"
	"google.golang.org/protobuf/proto"
)

// StreamMetrics takes one Envoy's metrics, under the same credentials as its config.
func (s *Server) StreamMetrics(grpcStream metricsv3.MetricsService_StreamMetricsServer) error {
	source, ctx, hangUp := s.beginCall(grpcStream.Context())
	defer hangUp(nil)
	first, err := grpcStream.Recv()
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
