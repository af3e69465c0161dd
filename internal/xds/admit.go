package xds

import (
	"context"
	"crypto/x509"
	"net"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// Credentials are what a client offered.
type Credentials struct {
	Token       string
	Certificate *x509.Certificate // Verified against the client CA, or nil.
}

// client is a proxy, a metrics sink or a standby whose credentials were accepted.
type client struct {
	credentials Credentials
	group       string
	hangUp      context.CancelCauseFunc
}

// admit checks a client's credentials. It remembers the client until ctx ends, for [Server.Readmit].
func (s *Server) admit(ctx context.Context, group string, hangUp context.CancelCauseFunc) error {
	if s.options.Admit == nil {
		return nil
	}
	c := &client{credentials: credentialsOf(ctx), group: group, hangUp: hangUp}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.authorize(c); err != nil {
		return err
	}
	s.clients[c] = true
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.clients, c)
	})
	return nil
}

func (s *Server) authorize(c *client) error {
	if err := s.options.Admit(c.credentials, c.group); err != nil {
		return status.Error(codes.PermissionDenied, err.Error())
	}
	return nil
}

// Readmit hangs up on each client whose credentials are no longer good.
func (s *Server) Readmit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.clients {
		if err := s.authorize(c); err != nil {
			c.hangUp(err)
		}
	}
}

func credentialsOf(ctx context.Context) Credentials {
	var c Credentials
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		c.Token = strings.TrimPrefix(values[0], "Bearer ")
	}
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok && len(info.State.VerifiedChains) > 0 {
			c.Certificate = info.State.VerifiedChains[0][0]
		}
	}
	return c
}

// peerIP is where the connection comes from. What a node says of itself is never used to reach it.
func peerIP(ctx context.Context) string {
	p, ok := peer.FromContext(ctx)
	if !ok {
		return ""
	}
	host, _, _ := net.SplitHostPort(p.Addr.String())
	return host
}
