// Package acme gets and renews a certificate for each host with acme: true, by the HTTP-01 challenge.
// It runs on the leader alone, and stores each step that must not be repeated.
package acme

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

const (
	checkInterval = 500 * time.Millisecond
	// maxBusy is how many hosts are worked on at once.
	maxBusy = 8

	noProxy = "no proxy is connected that could answer the CA"
)

// Options connects an [Issuer] to the server.
type Options struct {
	Head    func() *head.Head
	History *history.History
	Tracker *release.Tracker
	Log     *slog.Logger
	// Present serves the answer to a host's challenge, and Withdraw ends that for some hosts.
	Present  func(host string, answer snapshot.Challenge) error
	Withdraw func(hosts []string) error
}

// Issuer keeps the certificates of the config's hosts valid. It is safe for concurrent use.
type Issuer struct {
	options Options
	ca      *authority // Only the goroutine of [Issuer.Run] uses it.
	working sync.WaitGroup

	mu    sync.Mutex // It is never held during a call to the CA, the store or the writer.
	hosts map[string]*host
	busy  int
}

// Open reads the stored certificates and orders.
func Open(options Options) (*Issuer, error) {
	records, err := options.History.ACMEHosts()
	if err != nil {
		return nil, err
	}
	issuer := &Issuer{options: options, hosts: map[string]*host{}}
	for name, record := range records {
		issuer.hosts[name] = &host{}
		issuer.hosts[name].setRecord(record)
	}
	return issuer, nil
}

// Run orders each certificate that is due, until ctx ends.
func (i *Issuer) Run(ctx context.Context) {
	defer i.working.Wait()
	logError := loop.ErrorLogger(i.options.Log, "cannot clean up after the orders of certificates")
	loop.Every(ctx, checkInterval, func() {
		h := i.options.Head()
		names := h.Config.ACMEHosts()
		if len(names) > 0 && i.options.History.LeaseErr() == nil {
			i.startDueWork(ctx, h, names)
		}
		logError(i.cleanUp(h, names))
	})
}

func (i *Issuer) startDueWork(ctx context.Context, h *head.Head, names []string) {
	ca := i.authorityOf(h)
	groups := sync.OnceValue(func() map[string]bool { return connectedGroups(i.options.Tracker) })
	now := time.Now()

	i.mu.Lock()
	defer i.mu.Unlock()
	for _, name := range names {
		if i.hosts[name] == nil {
			i.hosts[name] = &host{}
		}
		state := i.hosts[name]
		if state.busy {
			continue
		}

		state.waitingFor = ""
		due := !now.Before(state.nextAttempt(ca.settings))
		switch {
		case due && !canAnswer(h, groups(), name):
			state.waitingFor = noProxy
		case due && i.busy == maxBusy:
			state.waitingFor = "waiting for other hosts' orders"
		case due:
			state.waitingFor = "it is being ordered"
			try := &attempt{Options: i.options, ca: ca, host: name, leaf: state.leaf, record: state.ACMEHost}
			i.work(state, func() { i.order(ctx, state, try) })
		case state.isFrom(ca.Directory) && now.After(state.askWindowAt) && i.busy < maxBusy/2:
			i.work(state, func() { i.askWindow(ctx, state, ca) })
		}
	}
}

// authorityOf returns the CA that a head's config names.
func (i *Issuer) authorityOf(h *head.Head) *authority {
	settings := *h.Config.ACME
	roots := h.Secrets[spec.Files{Cert: settings.CA}].Cert
	if i.ca == nil || i.ca.settings != settings || !bytes.Equal(i.ca.roots, roots) {
		i.ca = newAuthority(settings, roots, i.options.History)
	}
	return i.ca
}

// work runs a job for a host in the background. The caller holds the lock.
func (i *Issuer) work(state *host, job func()) {
	state.busy = true
	i.busy++
	i.working.Go(func() {
		job()
		i.update(func() {
			state.busy = false
			i.busy--
		})
	})
}

func (i *Issuer) update(change func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change()
}

// order makes one attempt, and records how it ended.
func (i *Issuer) order(ctx context.Context, state *host, try *attempt) {
	try.progress = func(text string) { i.update(func() { state.waitingFor = text }) }
	err := try.run(ctx)
	if ctx.Err() != nil {
		return // The next leader goes on from what is stored.
	}

	if err != nil {
		try.ca.signOut()
		try.record.Failure = failureOf(try, err)
		_ = try.save(try.record) // If that fails, the back-off still holds in this process.
		i.options.Log.Warn("cannot get a certificate; the last one, if any, stays in service",
			"host", try.host, "error", try.record.Failure.Problem, "retry_at", try.record.Failure.RetryAt)
	}

	i.update(func() { state.setRecord(try.record) })
	if err == nil {
		i.options.Log.Info("certificate issued", "host", try.host, "expires", state.leaf.NotAfter)
	}
}

func failureOf(try *attempt, err error) *history.ACMEFailure {
	count := 1
	if last := try.record.Failure; last != nil {
		count = last.Count + 1
	}

	problem := release.Scrub(describe(err))
	if len(try.lacking) > 0 {
		problem += fmt.Sprintf("; these proxies had not ACKed the answer: %s", spec.List(try.lacking))
	}
	now := time.Now().UTC()
	return &history.ACMEFailure{Settings: try.ca.settings, Count: count, Problem: problem, RetryAt: now.Add(backOff(count, try.leaf, now))}
}

// askWindow asks the CA when it would like a certificate to be renewed (RFC 9773). Not every CA says.
func (i *Issuer) askWindow(ctx context.Context, state *host, ca *authority) {
	leaf := state.leaf
	pause := min(6*time.Hour, lifetime(leaf)/10)
	ctx, cancel := context.WithTimeout(ctx, min(requestTimeout, pause)) // The host's renewal waits for this.
	defer cancel()

	info, err := ca.GetRenewalInfo(ctx, leaf)
	if err == nil && info.RetryAfter != nil {
		pause = min(pause, max(time.Until(*info.RetryAfter), time.Minute))
	}
	i.update(func() {
		state.askWindowAt = time.Now().Add(pause)
		if err == nil {
			state.window = window{start: info.SuggestedWindow.Start, end: info.SuggestedWindow.End}
		}
	})
}

// cleanUp withdraws the answers that no order needs. A host that has left the config keeps
// its certificate until that expires, so that an apply which is undone orders nothing.
func (i *Issuer) cleanUp(h *head.Head, names []string) error {
	var answered, gone []string
	i.update(func() {
		for name := range h.Challenges {
			if state := i.hosts[name]; state == nil || !state.needsAnswer(slices.Contains(names, name)) {
				answered = append(answered, name)
			}
		}
		for name, state := range i.hosts {
			_, inConfig := slices.BinarySearch(names, name)
			if !inConfig && !state.busy && (state.leaf == nil || time.Now().After(state.leaf.NotAfter)) {
				gone = append(gone, name)
			}
		}
	})

	for _, name := range gone {
		if err := i.options.History.DeleteACMEHost(name); err != nil {
			return err
		}
		i.update(func() { delete(i.hosts, name) })
	}
	if len(answered) == 0 {
		return nil
	}
	return i.options.Withdraw(answered)
}
