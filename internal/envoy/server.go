package envoy

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/xds"
)

const (
	noticeTimeout = 2 * time.Second
	// leaveTimeout is how long a proxy that has stopped keeps trying to say so. It covers a restart of the server.
	leaveTimeout = 5 * time.Second
)

// serverLink speaks to the server about one process of Envoy. It is not safe for concurrent use.
type serverLink struct {
	Options
	secret string

	failures  int  // Each failure makes the next call start at the next replica.
	knownDown bool // That the server does not answer has been logged.
}

func (s *serverLink) notify(ctx context.Context, phase xds.Phase) error {
	o := s.Bootstrap
	first := s.failures % len(o.XDS)
	conn, err := xds.Dial(slices.Concat(o.XDS[first:], o.XDS[:first]), s.TLS)
	if err != nil {
		return err
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	if o.Token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+o.Token)
	}
	if err := xds.Notify(ctx, conn, o.Group, o.Node, s.secret, phase); err != nil {
		s.failures++
		return err
	}
	return nil
}

// checkCredentials fails only if the server answers, and refuses this proxy.
func (s *serverLink) checkCredentials(ctx context.Context) error {
	answer := status.Convert(s.notify(ctx, xds.Starting))
	switch answer.Code() {
	case codes.PermissionDenied:
		return api.Forbidden.Errorf("the server refuses this proxy's credentials: %s", answer.Message())
	case codes.InvalidArgument:
		return api.BadRequest.Errorf("the server refuses this proxy: %s", answer.Message())
	case codes.Unavailable, codes.DeadlineExceeded:
		if !s.knownDown {
			s.knownDown = true
			s.Log.Warn("the server does not answer; Envoy keeps trying", "xds", s.Bootstrap.XDS, "error", answer.Message())
		}
	}
	return nil
}

// tryToNotify sends a notice that nothing waits for.
func (s *serverLink) tryToNotify(phase xds.Phase) {
	if err := s.notify(context.Background(), phase); err != nil {
		s.Log.Debug("the server was not told", "phase", phase, "error", err)
	}
}

// leaveRoster tells the server that the process has ended.
func (s *serverLink) leaveRoster() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()

	var err error
	loop.Until(ctx, func() bool {
		err = s.notify(context.Background(), xds.Stopped)
		code := status.Code(err)
		return code != codes.Unavailable && code != codes.DeadlineExceeded
	})
	if err != nil {
		s.Log.Warn(`Envoy has stopped, and the server could not be told; if it lists this proxy as lost, run "controlplane nodes retire"`,
			"node", s.Bootstrap.Node, "error", status.Convert(err).Message())
		return
	}
	s.Log.Info("Envoy has stopped, and the server has been told", "node", s.Bootstrap.Node)
}
