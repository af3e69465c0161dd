package control

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// Registry takes the calls of instances: to register, to leave, and to wait until the proxies know.
type Registry struct {
	head      func() *head.Head
	catalog   *discovery.Catalog
	strays    *fleet.Strays
	tracker   *release.Tracker
	history   *history.History
	endpoints *endpoints

	index atomic.Pointer[registryIndex]

	storing     sync.Mutex // Makes the calls that need a checkpoint take turns.
	nextStoreAt time.Time
}

// Register adds an instance to the registry, or takes its heartbeat.
func (r *Registry) Register(ctx context.Context, caller api.Grant, name, id string, p api.Register) (api.Registered, error) {
	users, err := r.checkCall(caller, name, id)
	if err != nil {
		return api.Registered{}, err
	}
	registration, err := newRegistration(id, p)
	if err != nil {
		return api.Registered{}, err
	}
	if p.Wait != "" && len(users.clusters) == 0 {
		return api.Registered{}, api.Conflict.Errorf(
			"no backend has registry: %s, so no proxy would ever ACK this; apply a config that does, or do not wait", name)
	}

	revision, err := r.catalog.Register(name, registration)
	if err != nil {
		return api.Registered{}, api.Conflict.Errorf("%v", err)
	}
	if err := r.storeForReplicas(revision); err != nil {
		return api.Registered{}, err
	}

	reply := api.Registered{ID: id, Address: registration.Address, Status: "registered", TTL: registration.TTL, Services: users.services}
	if p.Wait == "" {
		return reply, nil
	}
	reply.Acked = true
	wait := instanceWait{address: registration.Address, serving: registration.Unready == "", users: users}
	return reply, r.await(ctx, wait, p.Timeout)
}

func newRegistration(id string, p api.Register) (discovery.Registration, error) {
	var none discovery.Registration
	address, err := discovery.ParseAddress(p.Address)
	if err != nil {
		return none, api.BadRequest.Errorf("address: %v", err)
	}
	ttl := *cmp.Or(p.TTL, new(spec.Duration(api.DefaultTTL)))
	if time.Duration(ttl) < api.MinTTL || time.Duration(ttl) > api.MaxTTL {
		return none, api.BadRequest.Errorf("ttl must be from %s to %s", api.MinTTL, api.MaxTTL)
	}
	if p.Weight > api.MaxWeight || max(len(p.Zone), len(p.Run)) > api.MaxInstanceID {
		return none, api.BadRequest.Errorf("the limit is %d for weight, and %d bytes for zone and run", api.MaxWeight, api.MaxInstanceID)
	}

	instance := discovery.Instance{ID: id, Address: address, Zone: p.Zone, Weight: uint32(p.Weight)}
	if p.Ready != nil && !*p.Ready {
		instance.Unready = "it says that it is not ready"
	}
	return discovery.Registration{Instance: instance, TTL: ttl, Run: p.Run}, nil
}

// Deregister removes an instance. Removing it again is no error, and waits like the first time.
func (r *Registry) Deregister(ctx context.Context, caller api.Grant, name, id string, p api.AwaitAck) (api.Registered, error) {
	users, err := r.checkCall(caller, name, id)
	if err != nil {
		return api.Registered{}, err
	}

	address := r.catalog.Deregister(name, id)
	if err := r.storeForReplicas(r.catalog.Revision()); err != nil {
		return api.Registered{}, err
	}

	reply := api.Registered{ID: id, Address: address, Status: "removed", Services: users.services, Acked: p.Wait != ""}
	if p.Wait == "" {
		return reply, nil
	}
	if len(users.clusters) == 0 && !r.head().RetiredClusterHas(address) {
		return reply, nil // No proxy can have it.
	}
	return reply, r.await(ctx, instanceWait{address: address, users: users}, p.Timeout)
}

// checkCall returns the backends that use a registry's name. A name that none uses yet is allowed, so that instances can start first.
func (r *Registry) checkCall(caller api.Grant, name, id string) (clusterSet, error) {
	if !spec.ValidName(name) {
		return clusterSet{}, api.BadRequest.Errorf("%.200q is not a registry's name; %s", name, spec.NameRule)
	}
	if id == "" || len(id) > api.MaxInstanceID || strings.ContainsFunc(id, unicode.IsControl) {
		return clusterSet{}, api.BadRequest.Errorf("an instance's id is printable text of at most %d bytes", api.MaxInstanceID)
	}

	users := r.usersOf(name)
	ownsAll := len(users.services) > 0 && !slices.ContainsFunc(users.services, func(service string) bool { return !caller.Covers(service) })
	if len(caller.Services) > 0 && !ownsAll {
		return users, api.Forbidden.Errorf("the token %s is limited to %s, and the registry %s does not belong to those services alone",
			caller.Name, spec.List(caller.Services), name)
	}
	return users, nil
}

// storeForReplicas returns once the next leader would have a revision of the catalog, so a mere heartbeat writes nothing.
// A burst of changes shares its writes, and keeps etcd busy for a quarter of the time at most.
func (r *Registry) storeForReplicas(revision uint64) error {
	stored := func() bool { return r.endpoints.checkpointed.Load() >= revision }
	if !r.endpoints.replicated || stored() {
		return nil
	}

	r.storing.Lock()
	defer r.storing.Unlock()
	if stored() {
		return nil
	}
	time.Sleep(time.Until(r.nextStoreAt))

	start := time.Now()
	if err := r.endpoints.checkpoint(); err != nil {
		return api.OutcomeUnknown.Errorf("the change takes effect only once it is stored, and %v; repeat the call", err)
	}
	r.nextStoreAt = time.Now().Add(min(3*time.Since(start), checkpointInterval))
	return nil
}
