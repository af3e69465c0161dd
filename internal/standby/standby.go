// Package standby keeps a copy of one group's config beside its proxies, and
// serves the copy to proxies that start while the server is down.
package standby

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/xds"
)

const retryInterval = 500 * time.Millisecond

// Options configures a standby.
type Options struct {
	Group, Dir string
	Servers    []string // The xDS ports, as host:port.
	Token      string
	TLS        *tls.Config
	Log        *slog.Logger
}

// Standby is the local copy, and the xDS port that serves it.
type Standby struct {
	Options
	local    *xds.Server
	cache    *xds.Cache
	serverUp atomic.Bool
	hasCopy  atomic.Bool

	lastDisconnect string // The cause that was logged last. Only the goroutine that follows the server uses it.
}

// Open reads the copy that is on disk.
func Open(options Options) (*Standby, error) {
	s := &Standby{Options: options, cache: xds.NewCache()}
	s.local = xds.New(xds.Options{Log: s.Log, Admit: s.admit})
	s.local.Use(xds.Copy(s.cache))

	if err := s.restoreCopy(); err != nil {
		return nil, err
	}
	return s, nil
}

// Serve follows the server, and answers proxies on the listener, until ctx ends.
func (s *Standby) Serve(ctx context.Context, listener net.Listener) error {
	conn, err := xds.Dial(s.Servers, s.TLS)
	if err != nil {
		return fmt.Errorf("the server's address: %w", err)
	}
	defer conn.Close()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.local.Serve(ctx, listener) })
	group.Go(func() error {
		for ctx.Err() == nil {
			err := s.follow(ctx, conn)
			s.handleDisconnect(ctx, err)
			loop.Sleep(ctx, retryInterval)
		}
		return nil
	})
	return group.Wait()
}

// restoreCopy publishes the copy on disk. A missing or damaged copy is no error, since the server will send a new one.
func (s *Standby) restoreCopy() error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("create the folder for the copy: %w", err)
	}

	view, err := loadCopy(s.Dir, s.Group)
	if errors.Is(err, errForeignCopy) {
		return err
	}
	if err != nil {
		s.Log.Warn("there is no copy to serve until the server sends one", "error", err)
		return nil
	}

	s.publish(view)
	return nil
}

// follow saves each copy that the server sends, until the stream ends. It returns the cause, which is never nil.
func (s *Standby) follow(ctx context.Context, conn *grpc.ClientConn) error {
	if s.Token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+s.Token)
	}
	if set, _ := s.cache.Set(); set != nil {
		ctx = xds.WithCopy(ctx, set.View(spec.AnyGroup))
	}

	return xds.Follow(ctx, conn, s.Group, func(data []byte) {
		if len(data) == 0 { // The server's first message is empty.
			s.lastDisconnect = ""
			s.Log.Info("the server is up")
			s.setServerUp(true)
			return
		}
		if err := s.saveAndPublish(data); err != nil {
			s.Log.Error("cannot keep the new copy", "error", err)
		}
	})
}

// handleDisconnect decides whether the server is down. It logs the cause, unless the previous attempt had the same cause.
func (s *Standby) handleDisconnect(ctx context.Context, cause error) {
	// A server that refuses this standby is still up, so proxies should connect to the server.
	refused := status.Code(cause) == codes.PermissionDenied
	s.setServerUp(refused)

	if ctx.Err() != nil || cause.Error() == s.lastDisconnect {
		return
	}
	s.lastDisconnect = cause.Error()

	if refused {
		s.Log.Error("the server refuses this standby, so its copy is not kept up to date", "error", cause)
	} else {
		s.Log.Warn("the server is down; proxies that start now get the copy", "has_copy", s.hasCopy.Load(), "error", cause)
	}
}

func (s *Standby) saveAndPublish(data []byte) error {
	view, err := saveCopy(s.Dir, s.Group, data)
	if err != nil {
		return err
	}

	s.publish(view)
	s.Log.Info("copy saved", "versions", view.Versions())
	return nil
}

func (s *Standby) publish(view *snapshot.View) {
	views := map[string]*snapshot.View{spec.AnyGroup: view}
	s.cache.Publish(&snapshot.Set{Views: views, Ownership: snapshot.OwnershipOfCopy(view)})
	s.hasCopy.Store(true)
}

// setServerUp disconnects the proxies when the server is back. Envoy returns to the server only when its stream ends.
func (s *Standby) setServerUp(up bool) {
	s.serverUp.Store(up)
	s.local.Readmit()
}

func (s *Standby) admit(_ xds.Credentials, group string) error {
	switch {
	case group != s.Group:
		return fmt.Errorf("this standby is for the group %s", s.Group)
	case s.serverUp.Load():
		return errors.New("the server is up, and proxies belong there")
	case !s.hasCopy.Load():
		return errors.New("this standby has no copy yet")
	}
	return nil
}
