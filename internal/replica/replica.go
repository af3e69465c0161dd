// Package replica makes a process one of an installation's servers. One of them leads:
// it runs the controller. The others serve their proxies what the leader sends them,
// and pass evidence and calls on to it. A single server is a leader with no followers.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/store"
	"example.com/controlplane/internal/xds"
)

// Options configures a replica.
type Options struct {
	Name, Build string
	Log         *slog.Logger
	Port        *xds.Server
	Keyring     *access.Keyring
	Control     control.Options // The replica sets its Store.
	// API returns the handler for the calls that a controller answers.
	API func(*control.Controller) http.Handler

	// Config, if not nil, is offered once: see [control.Configs.ApplyAtStart].
	Config *api.File
	Prune  bool
	// Prepare is called once the tokens are known, and before anything is served or changed.
	Prepare func() error
}

// role is what a replica is during one term: a leader or a follower.
// After its term, a role stays the source of what is served until the replica has a new role.
type role interface {
	xds.Source
	// answer returns errNotTaken if the call can be given to a later role.
	answer(http.ResponseWriter, *http.Request) error
	// replicas returns nil once the role is over.
	replicas() []api.Replica
}

var errNotTaken = errors.New("the call was not taken")

// Replica is safe for concurrent use.
type Replica struct {
	Options
	started       chan struct{}
	registry      *prometheus.Registry
	leaderTimeout time.Duration // How long a call waits for a leader.

	mu      sync.Mutex
	role    role
	problem error         // Why there is no next role yet.
	changed chan struct{} // Closed when role or problem is replaced.
}

// New returns a replica that has no role until [Replica.RunAlone] or [Replica.RunAmong].
func New(options Options) *Replica {
	r := &Replica{Options: options, started: make(chan struct{}), changed: make(chan struct{})}
	r.Prepare = sync.OnceValue(options.Prepare)
	r.registry = r.newRegistry()
	return r
}

// Started is closed once the replica has all that there is to serve. Call no other method before.
func (r *Replica) Started() <-chan struct{} { return r.started }

// RunAlone leads on a store of its own, until ctx ends.
func (r *Replica) RunAlone(ctx context.Context, db *store.Store) error { return r.lead(ctx, db, nil) }

// setRole serves from a new role. The proxies of the previous role are disconnected.
func (r *Replica) setRole(next role) {
	r.mu.Lock()
	defer r.mu.Unlock()

	r.Port.Use(next)
	if r.role == nil {
		close(r.started)
	}
	r.role = next
	r.Config = nil // It is offered only in the first term.
	r.setProblem(nil)
}

// setProblem records why there is no next role, and wakes the waiting calls. The caller holds the lock.
func (r *Replica) setProblem(problem error) {
	close(r.changed)
	r.changed = make(chan struct{})
	r.problem = problem
}

func (r *Replica) current() (_ role, changed <-chan struct{}, problem error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.role, r.changed, r.problem
}

// Delegate has the leader answer a call. During an election it waits for the result.
func (r *Replica) Delegate(w http.ResponseWriter, call *http.Request) error {
	giveUp := time.After(r.leaderTimeout)
	for {
		role, changed, problem := r.current()
		if err := role.answer(w, call); !errors.Is(err, errNotTaken) {
			return err
		}
		if errors.Is(problem, store.ErrUnavailable) {
			return api.StoreUnavailable.Errorf("%v; nothing changed, and the proxies are still served. Check etcd, and try again", problem)
		}
		select {
		case <-changed:
			continue
		case <-giveUp:
		case <-call.Context().Done():
		}
		cause := errors.Join(problem, role.LeaseErr())
		return api.Unavailable.Errorf("%s has no leader: %v; nothing changed. Try again, or try another replica", r.Name, cause)
	}
}

// Ready reports whether there is a state to serve.
func (r *Replica) Ready() bool {
	role, _, _ := r.current()
	set, _ := role.Cache().Set()
	return set != nil
}

// Readmit hangs up on this replica's proxies whose credentials are no longer valid.
// The other replicas do the same when they receive the new tokens.
func (r *Replica) Readmit() { r.Port.Readmit() }

// Replicas lists the leader and its followers. With no leader, it lists only this replica.
func (r *Replica) Replicas() api.Replicas {
	role, _, problem := r.current()
	all := api.Replicas{Replicas: role.replicas(), Self: r.Name}
	if all.Replicas == nil {
		all.Replicas = []api.Replica{r.describe(role)}
	}
	if problem == nil {
		problem = role.LeaseErr()
	}
	if problem != nil {
		all.Problem = problem.Error()
	}
	return all
}

func (r *Replica) describe(source xds.Source) api.Replica {
	self := api.Replica{Name: r.Name, Build: r.Build, Proxies: source.Cache().Streams()}
	if set, _ := source.Cache().Set(); set != nil {
		self.Version = release.Version(set.Generation)
		self.Digest = set.Digest()
	}
	return self
}
