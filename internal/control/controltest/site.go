// Package controltest runs a controller in process: on a store in memory that can fail, and with
// simulated proxies. It does no I/O, so a test can run it under testing/synctest.
package controltest

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// Book is a config with one service and every stage enabled. Keys that are added to it belong to the service.
const Book = `
listeners: [{name: main, address: ":8080"}]
proxies: {admin: "http://{peer}:9901", traffic: "http://{peer}:8080"}
services:
  book:
    initial: blue
    backends: {blue: {static: ["10.0.1.1:80"]}, green: {static: ["10.0.2.1:80"]}}
    verify: {path: /}
`

// Shop is a second service to add to [Book].
const Shop = `  shop:
    prefix: /shop
    initial: blue
    backends: {blue: {static: ["10.0.3.1:80"]}, green: {static: ["10.0.4.1:80"]}}
    verify: {path: /shop}
`

// The instances of [Book].
const (
	Blue  = "10.0.1.1:80"
	Green = "10.0.2.1:80"
)

// Admin is a caller who may do everything.
var Admin = access.Anonymous

// Wait makes a call wait for the last enabled stage.
var Wait = api.Options{Waiting: api.Waiting{Wait: api.LastStage, Timeout: new(spec.Duration(10 * time.Minute))}}

// Site is one installation.
type Site struct {
	*control.Controller
	T       testing.TB
	Store   *store.Memory
	Network *Network
	Options control.Options // For the next start.

	log  logBuffer
	stop func()
}

// Run runs a test on a fake clock, with a server that has proven the config on the given proxies.
func Run(t *testing.T, config string, proxies []string, test func(*testing.T, *Site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := New(t)
		s.Start()
		for _, id := range proxies {
			s.Connect(id, "default")
		}
		s.MustApply(config)
		test(t, s)
	})
}

// New returns a site whose server has not started.
func New(t testing.TB) *Site {
	s := &Site{T: t, Store: new(store.Memory), Network: newNetwork(), stop: func() {}}
	s.Options = control.Options{
		Log:       slog.New(slog.NewTextHandler(&s.log, nil)),
		Retention: control.DefaultRetention,
		Discovery: discovery.Options{EmptyGracePeriod: discovery.DefaultEmptyGracePeriod},
		Network:   s.Network,
	}
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Log(s.Logged())
		}
	})
	return s
}

// Start starts the server on what is stored. Proxies that it had before connect again.
func (s *Site) Start() {
	s.T.Helper()
	s.Options.Store = s.Store.Open()
	controller, err := control.Open(s.Options)
	require.NoError(s.T, err)
	s.Controller = controller

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = controller.Run(ctx) }) // It fails if the test has broken the store.
	s.stop = func() {
		cancel()
		running.Wait()
	}
	for _, p := range s.Network.all() {
		p.Reconnect()
	}
}

// Stop stops the server. The proxies go on serving.
func (s *Site) Stop() {
	s.stop()
	for _, p := range s.Network.all() {
		p.Disconnect()
	}
}

// Crash stops the server, and loses all that it had not stored.
func (s *Site) Crash() {
	s.Store.OnWrite(func([]string) error { return errors.New("the server has crashed") })
	s.Stop()
	s.Store.OnWrite(nil)
}

// Apply applies a config, removals included.
func (s *Site) Apply(config string, options api.Options) (release.Release, error) {
	params := api.Apply{File: api.File{Data: []byte(config)}, Prune: true, Options: options}
	return s.Configs.Apply(s.T.Context(), Admin, params)
}

// MustApply applies a config, and requires its proof.
func (s *Site) MustApply(config string) release.Release {
	s.T.Helper()
	made, err := s.Apply(config, Wait)
	require.NoError(s.T, err)
	return made
}

// Switch switches a service.
func (s *Site) Switch(service, backend string, options api.Options) (release.Release, error) {
	params := api.Switch{Backend: backend, Target: api.Target{Service: service}, Options: options}
	return s.Traffic.Switch(s.T.Context(), Admin, params)
}

// MustSwitch switches a service, and requires the proof.
func (s *Site) MustSwitch(service, backend string) release.Release {
	s.T.Helper()
	made, err := s.Switch(service, backend, Wait)
	require.NoError(s.T, err)
	return made
}

// Rollback rolls a service back.
func (s *Site) Rollback(service string, options api.Options) (release.Release, error) {
	return s.Traffic.Rollback(s.T.Context(), Admin, api.Rollback{Target: api.Target{Service: service}, Options: options})
}

// Release returns a release as it stands.
func (s *Site) Release(reference string) release.Release {
	s.T.Helper()
	found, err := s.Releases.Get(s.T.Context(), reference, api.GetRelease{})
	require.NoError(s.T, err)
	return found
}

// Service returns how a service stands.
func (s *Site) Service(name string) api.Service {
	s.T.Helper()
	service, err := s.Status.Service(s.T.Context(), api.GetService{Service: name})
	require.NoError(s.T, err)
	return service
}

// Eventually waits for a condition, for ten minutes at most.
func (s *Site) Eventually(what string, condition func() bool) {
	s.T.Helper()
	deadline := time.Now().Add(10 * time.Minute)
	for !condition() {
		require.True(s.T, time.Now().Before(deadline), "gave up waiting until %s", what)
		time.Sleep(50 * time.Millisecond)
	}
}

// Logged returns the server's log so far.
func (s *Site) Logged() string {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.text.String()
}

// Problem requires that an error is a problem with the given code, and returns it.
func (s *Site) Problem(code api.Code, err error) *api.Problem {
	s.T.Helper()
	problem, ok := errors.AsType[*api.Problem](err)
	require.True(s.T, ok, "want the problem %s, got: %v", code, err)
	require.Equal(s.T, code, problem.Code, problem.Detail)
	return problem
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}
