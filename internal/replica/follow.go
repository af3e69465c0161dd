package replica

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

var errLink = errors.New("no link to the leader")

// follower is the role of a replica that another one leads.
type follower struct {
	replica   *Replica
	leader    card
	transport *http.Transport
	ctx       context.Context // Ends with the link.
	cache     *xds.Cache

	reports   *outbox[report]
	streams   atomic.Uint64 // The last number.
	backlog   atomic.Int64  // The bytes of figures among the reports.
	measuring atomic.Bool
	arriving  sync.Map // By stream: the channel for its welcome.

	mu     sync.Mutex
	doubt  string
	proven map[string]*snapshot.View
	listed []api.Replica
}

// follow serves what the leader sends, until ctx or the link ends.
func (r *Replica) follow(ctx context.Context, encodedCard []byte) error {
	leader, transport, err := dial(encodedCard)
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	ctx, end := context.WithCancel(ctx)
	defer end()
	f := &follower{replica: r, leader: leader, transport: transport, ctx: ctx, cache: xds.NewCache(), reports: newOutbox[report]()}
	defer f.reports.close()
	broken := func(err error) error {
		return fmt.Errorf("%w, %s at %s: %w; if it is running, check its --peer and --advertise, and the firewall", errLink, leader.Name, leader.Address, err)
	}

	body, reports := io.Pipe()
	go func(h hello) { reports.CloseWithError(f.write(gob.NewEncoder(reports), h)) }(hello{r.Name, r.Config, r.Prune})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+leader.Address+linkPath, body)
	if err != nil {
		return errors.Join(err, body.Close())
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return broken(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var problem api.Problem
		if json.NewDecoder(response.Body).Decode(&problem) != nil {
			return broken(errors.New(response.Status))
		}
		return &problem
	}

	var holds contents
	for updates, first := gob.NewDecoder(response.Body), true; ; first = false {
		var u update
		if err := updates.Decode(&u); err != nil {
			return broken(err)
		}
		if holds = f.take(u, holds); first {
			if err := r.Prepare(); err != nil {
				return err
			}
			r.Log.Info("following", "leader", leader.Name)
			r.assume(f)
			f.reportStanding()
		}
	}
}

func (f *follower) take(u update, holds contents) contents {
	if u.Tokens != nil {
		f.replica.Keyring.Adopt(u.Tokens.Records)
		f.replica.Readmit()
	}
	if u.Serving != nil {
		holds = u.Serving.unpack(holds)
		if last, _ := f.cache.Set(); last == nil || last.Sequence != u.Serving.Set.Sequence {
			f.cache.Publish(u.Serving.Set)
		}
	}
	f.measuring.Store(u.Measuring)
	f.mu.Lock()
	if f.doubt = u.Doubt; u.Serving != nil {
		f.proven = u.Serving.Proven
	}
	if u.Replicas != nil {
		f.listed = u.Replicas
	}
	f.mu.Unlock()
	for _, w := range u.Welcomes {
		if waiting, ok := f.arriving.LoadAndDelete(w.Stream); ok {
			waiting.(chan welcome) <- w
		}
	}
	return holds
}

func (f *follower) write(reports *gob.Encoder, h hello) error {
	err := reports.Encode(h)
	for tick := time.Tick(standingInterval); err == nil; {
		select {
		case <-f.ctx.Done():
			return f.ctx.Err()
		case <-tick:
			f.reportStanding()
		case <-f.reports.filled:
			f.backlog.Store(0)
			err = reports.Encode(f.reports.take())
		}
	}
	return err
}

func (f *follower) reportStanding() {
	set, replaced := f.cache.Set()
	r := report{Kind: standing, Self: new(f.replica.describe(f))}
	select {
	case <-replaced: // The digest may be of either set.
	default:
		if set != nil {
			r.Sequence = set.Sequence
		}
	}
	f.reports.add(r)
}

func (f *follower) Cache() *xds.Cache { return f.cache }

func (f *follower) LeaseErr() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.ctx.Err() != nil:
		return errLink
	case f.doubt != "":
		return errors.New(f.doubt)
	}
	return nil
}

func (f *follower) Proven() map[string]*snapshot.View {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.proven
}

func (f *follower) replicas() []api.Replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return nil
	}
	return f.listed
}
