package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/store"
)

const shopConfig = `
listeners: [{name: main, address: "127.0.0.1:18080"}]
services:
  shop:
    initial: blue
    backends:
      blue: {static: "127.0.0.1:8081"}
      green: {static: "127.0.0.1:8082"}
`

// fakeProcess stands in for a replica. It delegates to a leader in the same process.
type fakeProcess struct {
	leader      http.Handler
	delegateErr error // If set, Delegate fails with it.
	ready       atomic.Bool
	delegated   atomic.Int32
	readmitted  atomic.Int32
}

func (p *fakeProcess) Delegate(w http.ResponseWriter, r *http.Request) error {
	p.delegated.Add(1)
	if p.delegateErr != nil {
		return p.delegateErr
	}
	p.leader.ServeHTTP(w, r)
	return nil
}

func (p *fakeProcess) Ready() bool                  { return p.ready.Load() }
func (p *fakeProcess) Replicas() api.Replicas       { return api.Replicas{Self: "one"} }
func (p *fakeProcess) Metrics() prometheus.Gatherer { return prometheus.NewRegistry() }
func (p *fakeProcess) Readmit()                     { p.readmitted.Add(1) }

// logBuffer is safe for concurrent use.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// testAPI is a front on loopback, over a leader with a real controller and store. It has no proxies.
type testAPI struct {
	t       *testing.T
	url     string
	process *fakeProcess
	keyring *access.Keyring
	log     *logBuffer
}

// startAPI starts the API. Each change is made to the front's options alone.
func startAPI(t *testing.T, changes ...func(*Options)) *testAPI {
	db, err := store.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })

	a := &testAPI{t: t, process: &fakeProcess{}, keyring: access.New(access.Policy{}), log: &logBuffer{}}
	require.NoError(t, a.keyring.Load(db))

	options := Options{
		Process:      a.process,
		Keyring:      a.keyring,
		Log:          slog.New(slog.NewTextHandler(a.log, nil)),
		Version:      "test",
		Certificates: func() []api.Certificate { return nil },
	}
	a.process.leader = NewLeader(options, runController(t, db))

	for _, change := range changes {
		change(&options)
	}
	server := httptest.NewServer(NewFront(options))
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func runController(t *testing.T, db *store.Store) *control.Controller {
	controller, err := control.Open(control.Options{Store: db, Log: slog.New(slog.DiscardHandler), Retention: control.DefaultRetention})
	require.NoError(t, err)

	stopped := make(chan error, 1)
	go func() { stopped <- controller.Run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	return controller
}

func (a *testAPI) client(token string) *client.Client {
	c, err := client.New(a.url, token, nil)
	require.NoError(a.t, err)
	return c
}

func (a *testAPI) applyShop() {
	_, err := a.client("").Apply(a.t.Context(), api.Apply{File: api.File{Data: []byte(shopConfig)}})
	require.NoError(a.t, err)
}

// createToken returns the secret of a new token, which is named after its role.
func (a *testAPI) createToken(role api.Role) string {
	grant := api.Grant{Name: string(role), Role: role}
	if role == api.Proxy {
		grant.Group = "default"
	}
	token, err := a.keyring.Create(grant)
	require.NoError(a.t, err)
	return token.Secret
}

type response struct {
	status  int
	header  http.Header
	body    string      // Empty for an event stream.
	problem api.Problem // Set if the body is a problem.
}

// send makes a call like "POST /switch?backend=green", and follows no redirect. Headers come as pairs of name and value.
func (a *testAPI) send(line, body string, headers ...string) response {
	ctx, cancel := context.WithCancel(a.t.Context())
	defer cancel()

	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, a.url+target, strings.NewReader(body))
	require.NoError(a.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")

	reply, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(a.t, err)
	defer reply.Body.Close()

	result := response{status: reply.StatusCode, header: reply.Header}
	contentType := reply.Header.Get("Content-Type")
	if contentType == "text/event-stream" {
		return result
	}

	data, err := io.ReadAll(reply.Body)
	require.NoError(a.t, err)
	result.body = string(data)
	if contentType == "application/problem+json" {
		require.NoError(a.t, json.Unmarshal(data, &result.problem))
	}
	return result
}

// sendAs makes a call with a token.
func (a *testAPI) sendAs(token, line string) response {
	return a.send(line, "", "Authorization", "Bearer "+token)
}

// callOf returns a call of an operation, with x for each variable of its path.
func callOf(op operation) string {
	return op.method + " " + pathVariable.ReplaceAllString(op.path, "x")
}
