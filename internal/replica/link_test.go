package replica

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
	"example.com/controlplane/internal/store"
	"example.com/controlplane/internal/xds"
)

const config = `
listeners: {name: main, address: ":80"}
services: {s: {initial: a, protocol: grpc, backends: {a: {registry: a}, b: {registry: b}}}}`

func newReplica(name string) *Replica {
	log := slog.New(slog.DiscardHandler)
	return New(Options{
		Name: name, Log: log, Port: xds.New(xds.Options{Log: log}), Keyring: access.New(access.Policy{}),
		Control: control.Options{Log: log, Retention: 10},
		API:     func(*control.Controller) http.Handler { return http.NotFoundHandler() }, Prepare: func() error { return nil },
	})
}

// startLeader starts one with no election, and returns its encoded leaderInfo.
func startLeader(t *testing.T) (*Replica, []byte) {
	db, err := store.Open(t.TempDir())
	require.NoError(t, err)
	port, err := openPeerPort("leader", Peers{Listen: "127.0.0.1:0", Advertise: "127.0.0.1:0"})
	require.NoError(t, err)
	r, stopped := newReplica("leader"), make(chan error)
	r.Config = &api.File{Data: []byte(config)}
	go func() { stopped <- r.lead(t.Context(), db, port) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped); _ = db.Close() })
	<-r.Started()
	return r, port.info
}

func TestAReplicaThatServesOtherBytesIsShownAndRepaired(t *testing.T) {
	leader, info := startLeader(t)
	second := newReplica("second")
	go func() {
		for t.Context().Err() == nil {
			_ = second.follow(t.Context(), info)
		}
	}()
	<-second.Started()
	shows := func(repairs int) func() bool {
		return func() bool {
			return slices.ContainsFunc(leader.Replicas().Replicas, func(r api.Replica) bool {
				return r.Name == "second" && r.InSync && r.Repairs == repairs
			})
		}
	}
	require.Eventually(t, shows(0), time.Minute, 10*time.Millisecond)

	role, _, _ := second.current()
	good, _ := role.Cache().Set()
	bad := *good
	bad.Views = copyViews(good.Views, func(_ resourceKey, items []snapshot.Resource) []snapshot.Resource { return items[:len(items)/2] })
	role.Cache().Publish(&bad)
	require.Eventually(t, shows(1), time.Minute, 10*time.Millisecond)
	role, _, _ = second.current()
	assert.Equal(t, good.Digest(), second.describe(role).Digest)
}

func TestThePeerPortAdmitsOnlyTheHoldersOfThisTermsKey(t *testing.T) {
	_, current := startLeader(t)
	_, earlier := startLeader(t)
	c, transport, err := dial(current)
	require.NoError(t, err)
	_, other, err := dial(earlier)
	require.NoError(t, err)
	other.TLSClientConfig.RootCAs = transport.TLSClientConfig.RootCAs
	for transport, admitted := range map[*http.Transport]bool{transport: true, other: false} {
		request, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, "https://"+c.Address+apiPath+"/status", nil)
		response, err := transport.RoundTrip(request)
		if assert.Equal(t, admitted, err == nil, err); err == nil {
			_ = response.Body.Close()
		}
	}
}

func TestAFollowerThatSkipsSetsHoldsTheLeadersBytes(t *testing.T) {
	first, _ := spec.State{}.Apply(spectest.Parse(t, config))
	rapid.Check(t, func(t *rapid.T) {
		var wire bytes.Buffer
		var sent, held resourcesByKey
		encoder, decoder := gob.NewEncoder(&wire), gob.NewDecoder(&wire)
		state, set, proven := first, snapshot.Resume(nil), snapshot.Resume(nil)
		for generation := range rapid.Uint64Range(1, 8).Draw(t, "sets") {
			state, _ = state.Switch("s", rapid.SampledFrom([]string{"a", "b"}).Draw(t, "side"), generation+1)
			pool := &spec.Pool{Endpoints: []spec.Endpoint{{Address: fmt.Sprint("127.0.0.1:", rapid.IntRange(1, 3).Draw(t, "port")), Weight: 1}}}
			var err error
			set, err = snapshot.Build(snapshot.Input{State: state, Generation: generation + 1, Pools: map[string]*spec.Pool{"s_a": pool}}, set)
			require.NoError(t, err)
			if generation == 0 || rapid.Bool().Draw(t, "proven") {
				proven = set
			}
			if rapid.Bool().Draw(t, "skipped") {
				continue
			}
			var message, got *packedSet
			message, sent = pack(set, proven.Views, sent)
			require.NoError(t, encoder.Encode(message))
			require.NoError(t, decoder.Decode(&got))
			held = got.unpack(held)
			require.Equal(t, set.Digest(), got.Set.Digest())
			require.Equal(t, proven.Digest(), (&snapshot.Set{Views: got.Proven}).Digest())
		}
	})
}
