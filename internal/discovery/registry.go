package discovery

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// ErrFull means that the registry has reached its limit.
var ErrFull = fmt.Errorf("the registry has reached its limit of %d instances", spec.MaxInstances)

// ErrEnded means that a heartbeat has come after its run was deregistered.
var ErrEnded = errors.New("this run of the instance has been deregistered")

// Registration is an instance that has registered itself.
type Registration struct {
	Instance
	TTL spec.Duration `json:"ttl"`
	Run string        `json:"run,omitempty"` // Optional. It is different each time that the instance's process starts.

	revision uint64 // The catalog's revision when the stored part of this registration last changed.
	expires  time.Time
	reported bool // It has sent a heartbeat since the server started.
}

func (reg *Registration) ttl() time.Duration { return time.Duration(reg.TTL) }

// sameAs reports whether a checkpoint would hold the same for both registrations.
func (reg *Registration) sameAs(other *Registration) bool {
	return reg.TTL == other.TTL && reg.Run == other.Run && sameInstance(&reg.Instance, &other.Instance)
}

// registry holds the registrations, by name. The catalog's lock guards it.
type registry struct {
	names       map[string]*namedSet
	ended       map[runKey]time.Time // The deregistered runs, and until when their heartbeats are refused.
	size        int
	gracePeriod time.Duration
	coldStartAt time.Time // When a server last started with no checkpoint.
	changed     func(name string)
}

// runKey identifies one run of one instance.
type runKey struct{ name, id, run string }

// namedSet is the registrations under one name.
type namedSet struct {
	byID, byAddress map[string]*Registration
	lastHeartbeat   time.Time
	// No instance expires before nextExpiry, so a sweep can pass over the set until then. A heartbeat need not move it.
	nextExpiry time.Time
	// silentSince is set while all heartbeats have stopped, and the instances are kept for the grace period.
	silentSince time.Time
	// fillingUntil is set if the server started with no checkpoint, until the instances have had time to report.
	fillingUntil time.Time
}

func (set *namedSet) silent() bool { return !set.silentSince.IsZero() }

// newRegistry gives each restored instance one TTL to report again. A name that was still filling gets one TTL to fill.
func newRegistry(saved Checkpoint, gracePeriod time.Duration, changed func(string)) registry {
	r := registry{names: map[string]*namedSet{}, ended: map[runKey]time.Time{}, gracePeriod: gracePeriod, changed: changed}
	r.coldStartAt = saved.ColdStartAt
	if saved.Registry == nil {
		r.coldStartAt = time.Now()
	}

	for name, registrations := range saved.Registry {
		set := newNamedSet()
		var longestTTL time.Duration
		for _, reg := range registrations {
			r.add(set, reg)
			longestTTL = max(longestTTL, reg.ttl())
		}
		if saved.Filling[name] {
			set.fillingUntil = time.Now().Add(longestTTL)
		}
		r.names[name] = set
	}
	return r
}

func newNamedSet() *namedSet {
	return &namedSet{byID: map[string]*Registration{}, byAddress: map[string]*Registration{}}
}

func (r *registry) add(set *namedSet, reg Registration) {
	reg.expires = time.Now().Add(reg.ttl())
	if reg.expires.Before(set.nextExpiry) {
		set.nextExpiry = reg.expires
	}
	set.byID[reg.ID] = &reg
	set.byAddress[reg.Address] = &reg
	r.size++
}

func (r *registry) remove(set *namedSet, reg *Registration) {
	if reg != nil {
		delete(set.byID, reg.ID)
		delete(set.byAddress, reg.Address)
		r.size--
	}
}

// Register adds an instance, or takes its heartbeat. The instance replaces any other
// with the same address, so the address must be in the form that [ParseAddress] returns.
// Register returns the first revision that has the instance as it is now.
func (c *Catalog) Register(name string, reg Registration) (revision uint64, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &c.registry
	now := time.Now()

	if err := r.checkAdmission(name, &reg); err != nil {
		return 0, err
	}
	reg.reported = true
	reg.Weight = max(reg.Weight, 1)

	set := r.setFor(name, reg.ttl(), now)
	known := set.byID[reg.ID]
	wasSilent := set.silent()
	if wasSilent && known != nil {
		// The instance was alive, so the heartbeats were cut off. The other instances get time to report too.
		set.extendTTLs(now)
	}
	set.lastHeartbeat = now
	set.silentSince = time.Time{}

	// A plain heartbeat changes nothing but the expiry, and wakes nobody.
	unchanged := known != nil && known.sameAs(&reg)
	if unchanged && known.reported && !wasSilent {
		known.expires = now.Add(reg.ttl())
		return known.revision, nil
	}

	r.remove(set, known)
	r.remove(set, set.byAddress[reg.Address])
	r.changed(name) // This only marks the pools, so it may come before the add.
	reg.revision = c.revision
	if unchanged {
		reg.revision = known.revision
	}
	r.add(set, reg)
	return reg.revision, nil
}

// checkAdmission refuses a new instance if the registry is full, and a heartbeat of a run that has ended.
func (r *registry) checkAdmission(name string, reg *Registration) error {
	if r.size >= spec.MaxInstances {
		set := r.names[name]
		replacesOne := set != nil && (set.byID[reg.ID] != nil || set.byAddress[reg.Address] != nil)
		if !replacesOne {
			return ErrFull
		}
	}
	if _, ended := r.ended[runKey{name: name, id: reg.ID, run: reg.Run}]; ended {
		return ErrEnded
	}
	return nil
}

// setFor returns the set of a name, and creates it if the name is new.
func (r *registry) setFor(name string, ttl time.Duration, now time.Time) *namedSet {
	if set := r.names[name]; set != nil {
		return set
	}

	set := newNamedSet()
	if now.Sub(r.coldStartAt) < ttl {
		set.fillingUntil = r.coldStartAt.Add(ttl)
	}
	r.names[name] = set
	return set
}

// Deregister removes an instance at once, even the last one. It returns the instance's address, or "" if there was no such instance.
func (c *Catalog) Deregister(name, id string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &c.registry

	set := r.names[name]
	if set == nil || set.byID[id] == nil {
		return ""
	}
	reg := set.byID[id]

	// A delayed heartbeat must not bring the instance back.
	if reg.Run != "" && len(r.ended) < spec.MaxInstances {
		r.ended[runKey{name: name, id: id, run: reg.Run}] = time.Now().Add(min(reg.ttl(), time.Minute))
	}
	r.remove(set, reg)
	r.changed(name)
	return reg.Address
}

// extendTTLs gives every instance a whole TTL from now.
func (r *registry) extendTTLs() {
	for _, set := range r.names {
		set.extendTTLs(time.Now())
	}
}

func (set *namedSet) extendTTLs(now time.Time) {
	for _, reg := range set.byID {
		reg.expires = now.Add(reg.ttl())
	}
}

// expire applies the passing of time to every name.
func (r *registry) expire(now time.Time) {
	maps.DeleteFunc(r.ended, func(_ runKey, until time.Time) bool { return now.After(until) })

	for name, set := range r.names {
		sizeBefore := r.size
		wasSilent := set.silent()
		r.removeExpired(set, now)

		filled := !set.fillingUntil.IsZero() && now.After(set.fillingUntil)
		if filled {
			set.fillingUntil = time.Time{}
		}
		if len(set.byID) == 0 {
			delete(r.names, name)
		}
		if filled || r.size != sizeBefore || set.silent() != wasSilent {
			r.changed(name)
		}
	}
}

// removeExpired removes the instances whose TTL has run out. If no other instance of the set has sent a heartbeat
// lately either, a network fault is more likely than the death of them all. Then they stay for the grace period.
func (r *registry) removeExpired(set *namedSet, now time.Time) {
	if now.Before(set.nextExpiry) {
		return
	}

	set.nextExpiry = time.Time{}
	for _, reg := range set.byID {
		if set.nextExpiry.IsZero() || reg.expires.Before(set.nextExpiry) {
			set.nextExpiry = reg.expires
		}
		if now.Before(reg.expires) {
			continue
		}
		allSilent := now.Sub(set.lastHeartbeat) > reg.ttl()/2
		if allSilent && !set.silent() {
			set.silentSince = now
		}
		if !allSilent || now.Sub(set.silentSince) >= r.gracePeriod {
			r.remove(set, reg)
		}
	}
}

// list returns a name's instances, and whether more may be about to report.
func (r *registry) list(name string) (list listing, filling bool) {
	list.known = true
	set := r.names[name]
	if set == nil {
		return list, false
	}
	if set.silent() {
		list.staleSince = set.silentSince
		list.suspectSince = set.silentSince
		list.cause = "the heartbeats of all its instances have stopped, which is doubted for a while"
	}

	list.instances = make([]Instance, 0, len(set.byID))
	for _, reg := range set.byID {
		i := reg.Instance
		i.Alive = reg.reported
		if set.silent() {
			i.Alive = false
			i.Dead = "its heartbeats have stopped"
		}
		list.instances = append(list.instances, i)
	}
	slices.SortFunc(list.instances, byAddress)
	return list, !set.fillingUntil.IsZero()
}
