// Package xds serves a snapshot set to proxies over ADS, in an order that loses
// no request, and reports what each stream was sent and replied.
package xds

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	metricsv3 "github.com/envoyproxy/go-control-plane/envoy/service/metrics/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// Options configures a server. Only Log is required.
type Options struct {
	Log *slog.Logger
	TLS *tls.Config
	// Admit says why credentials may not act for a group, or returns nil.
	Admit func(c Credentials, group string) error
}

// Server is the xDS port.
type Server struct {
	discoveryv3.UnimplementedAggregatedDiscoveryServiceServer // Refuses delta xDS, for which there is no evidence.

	options     Options
	grpc        *grpc.Server
	active      atomic.Pointer[activeSource]
	freeStreams atomic.Int64 // How many more streams may open.
	sinkOwners  sinkOwners

	mu      sync.Mutex
	clients map[*client]bool
}

// New returns a server. Call [Server.Use] before [Server.Serve].
func New(options Options) *Server {
	s := &Server{options: options, clients: map[*client]bool{}}
	s.freeStreams.Store(maxStreams)

	settings := append(Transport(),
		grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(maxMessageSize),
		grpc.MaxConcurrentStreams(maxConnectionStreams),
		grpc.StreamInterceptor(s.countStream),
	)
	if options.TLS != nil {
		settings = append(settings, grpc.Creds(credentials.NewTLS(options.TLS)))
	}
	s.grpc = grpc.NewServer(settings...)
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(s.grpc, s)
	metricsv3.RegisterMetricsServiceServer(s.grpc, s)
	s.grpc.RegisterService(&copyService, s)
	s.grpc.RegisterService(&noticeService, s)
	return s
}

// Serve accepts proxies until ctx ends, and then hangs up on them.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	context.AfterFunc(ctx, s.grpc.Stop)
	err := s.grpc.Serve(listener)
	if ctx.Err() != nil {
		return nil
	}
	return err
}
