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

// follower is the role of a replica while another replica leads.
type follower struct {
	replica   *Replica
	leader    leaderInfo
	transport *http.Transport
	ctx       context.Context // Ends with the link.
	cache     *xds.Cache

	reports        *outbox[report]
	streams        atomic.Uint64 // The number of the newest stream.
	metricsBacklog atomic.Int64  // The bytes of metrics since the reports were last sent.
	measuring      atomic.Bool   // The leader wants the proxies' metrics.
	awaitingReply  sync.Map      // By stream number: the channel for its connectReply.

	mu          sync.Mutex
	leaseErr    string // The leader's own LeaseErr, or "".
	proven      map[string]*snapshot.View
	replicaList []api.Replica
}

// follow serves what the leader sends, until ctx or the link ends.
func (r *Replica) follow(ctx context.Context, encodedInfo []byte) error {
	leader, transport, err := dial(encodedInfo)
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	ctx, end := context.WithCancel(ctx)
	defer end()
	f := &follower{replica: r, leader: leader, transport: transport, ctx: ctx, cache: xds.NewCache(), reports: newOutbox[report]()}
	defer f.reports.close()

	updates, err := f.openLink(hello{Name: r.Name, Config: r.Config, Prune: r.Prune})
	if err != nil {
		return err
	}
	defer updates.Close()
	return f.read(gob.NewDecoder(updates))
}

// openLink starts to send reports to the leader, and returns the stream of its updates.
func (f *follower) openLink(h hello) (io.ReadCloser, error) {
	body, reports := io.Pipe()
	go func() { reports.CloseWithError(f.write(gob.NewEncoder(reports), h)) }()

	request, err := http.NewRequestWithContext(f.ctx, http.MethodPost, "https://"+f.leader.Address+linkPath, body)
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	response, err := f.transport.RoundTrip(request)
	if err != nil {
		return nil, f.linkError(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}

	defer response.Body.Close()
	var problem api.Problem
	if json.NewDecoder(response.Body).Decode(&problem) != nil {
		return nil, f.linkError(errors.New(response.Status))
	}
	return nil, &problem
}

func (f *follower) linkError(cause error) error {
	return fmt.Errorf("%w, %s at %s: %w; if it is running, check its --peer and --advertise, and the firewall",
		errLink, f.leader.Name, f.leader.Address, cause)
}

// read applies the leader's updates until the link ends. After the first update, the follower becomes the replica's role.
func (f *follower) read(updates *gob.Decoder) error {
	var resources resourcesByKey
	for first := true; ; first = false {
		var u update
		if err := updates.Decode(&u); err != nil {
			return f.linkError(err)
		}
		resources = f.apply(u, resources)
		if !first {
			continue
		}

		if err := f.replica.Prepare(); err != nil {
			return err
		}
		f.replica.Log.Info("following", "leader", f.leader.Name)
		f.replica.setRole(f)
		f.reportStatus()
	}
}

// apply takes one update. It gets the resources that the follower had before, and returns those that it has now.
func (f *follower) apply(u update, resources resourcesByKey) resourcesByKey {
	if u.Tokens != nil {
		f.replica.Keyring.Adopt(u.Tokens.Records)
		f.replica.Readmit()
	}
	if u.Serving != nil {
		resources = u.Serving.unpack(resources)
		if last, _ := f.cache.Set(); last == nil || last.Sequence != u.Serving.Set.Sequence {
			f.cache.Publish(u.Serving.Set)
		}
	}
	f.measuring.Store(u.Measuring)

	f.mu.Lock()
	f.leaseErr = u.Doubt
	if u.Serving != nil {
		f.proven = u.Serving.Proven
	}
	if u.Replicas != nil {
		f.replicaList = u.Replicas
	}
	f.mu.Unlock()

	// The replies come last, so that a connecting proxy finds the set and the lease of this update.
	for _, reply := range u.Welcomes {
		if waiting, ok := f.awaitingReply.LoadAndDelete(reply.Stream); ok {
			waiting.(chan connectReply) <- reply
		}
	}
	return resources
}

// write sends the hello, and then the reports in batches, until the link ends.
func (f *follower) write(reports *gob.Encoder, h hello) error {
	err := reports.Encode(h)
	tick := time.Tick(statusInterval)
	for err == nil {
		select {
		case <-f.ctx.Done():
			return f.ctx.Err()
		case <-tick:
			f.reportStatus()
		case <-f.reports.notEmpty:
			f.metricsBacklog.Store(0)
			err = reports.Encode(f.reports.take())
		}
	}
	return err
}

// reportStatus tells the leader what this replica serves. See [link.checkStatus].
func (f *follower) reportStatus() {
	set, replaced := f.cache.Set()
	r := report{Kind: kindStatus, Self: new(f.replica.describe(f))}
	select {
	case <-replaced: // The digest may be of the old set or the new one, so the report names no sequence.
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
	case f.leaseErr != "":
		return errors.New(f.leaseErr)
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
	return f.replicaList
}
