package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/store"
)

// callGracePeriod is how long the calls in flight may take, once a leader stops.
const callGracePeriod = 2 * time.Second

// leader is the role of the replica that runs the controller.
type leader struct {
	*control.Source
	controller *control.Controller
	replica    *Replica
	ctx        context.Context // Ends when the leader takes no more calls.
	stopped    context.Context // Ends when the controller has stopped.
	api        http.Handler
	since      time.Time
	calls      sync.RWMutex // Each call in flight holds it for reading.

	mu      sync.Mutex
	links   map[*link]api.Replica
	repairs map[string]int // How often each follower's digest was wrong, by name.
}

// lead runs the controller until ctx ends. The port is nil if there can be no follower.
func (r *Replica) lead(ctx context.Context, db *store.Store, port net.Listener) error {
	if err := r.Keyring.Load(db); err != nil {
		return fmt.Errorf("load the tokens: %w", err)
	}
	if err := r.Prepare(); err != nil {
		return err
	}
	options := r.Control
	options.Store = db
	controller, err := control.Open(options)
	if err != nil {
		return err
	}
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	stopped, stop := context.WithCancel(context.Background())
	defer stop()
	l := &leader{
		Source: controller.Source, controller: controller, replica: r, ctx: ctx, stopped: stopped, api: r.API(controller),
		since: time.Now().UTC(), links: map[*link]api.Replica{}, repairs: map[string]int{},
	}
	if r.Config != nil {
		if err := controller.Configs.ApplyAtStart(*r.Config, r.Prune); err != nil {
			resign()
			_ = controller.Run(ctx) // That only frees it.
			return err
		}
	}
	r.setRole(l)
	if port != nil {
		shutDown := l.servePeers(port, resign)
		// The links end only after the controller has stopped, so that it does not take their proxies for lost.
		defer func() {
			stop()
			shutDown()
		}()
	}
	err = controller.Run(ctx)
	l.awaitCalls()
	return err
}

// servePeers serves the peer port in the background, and calls resign if that ends.
func (l *leader) servePeers(port net.Listener, resign func()) (shutDown func()) {
	server := &http.Server{
		Handler:           l,
		HTTP2:             http2Pings,
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(l.replica.Log.Handler(), slog.LevelDebug),
	}
	go func() {
		_ = server.Serve(port)
		resign()
	}()

	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), retryPause)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
	}
}

// awaitCalls waits for the calls in flight, for at most callGracePeriod.
func (l *leader) awaitCalls() {
	done := make(chan struct{})
	go func() {
		l.calls.Lock()
		defer l.calls.Unlock()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(callGracePeriod):
	}
}

// ServeHTTP serves the peer port.
func (l *leader) ServeHTTP(w http.ResponseWriter, call *http.Request) {
	if call.URL.Path == linkPath {
		l.serveLink(w, call)
		return
	}
	http.StripPrefix(apiPath, http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		if errors.Is(l.answer(w, call), errNotTaken) {
			w.WriteHeader(http.StatusMisdirectedRequest)
		}
	})).ServeHTTP(w, call)
}

func (l *leader) answer(w http.ResponseWriter, call *http.Request) error {
	if l.ctx.Err() != nil || !l.calls.TryRLock() {
		return errNotTaken
	}
	defer l.calls.RUnlock()
	ctx, cancel := context.WithCancel(call.Context())
	defer cancel()
	stopWatching := context.AfterFunc(l.ctx, cancel)
	defer stopWatching()

	l.api.ServeHTTP(w, call.WithContext(ctx))
	return nil
}

func (l *leader) replicas() []api.Replica {
	if l.ctx.Err() != nil {
		return nil
	}
	self := l.replica.describe(l)
	self.Leader = true
	self.InSync = true
	self.Since = l.since
	all := []api.Replica{self}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, other := range l.links {
		other.InSync = other.Digest == self.Digest
		other.Repairs = l.repairs[other.Name]
		all = append(all, other)
	}
	slices.SortFunc(all, func(a, b api.Replica) int { return strings.Compare(a.Name, b.Name) })
	return all
}
