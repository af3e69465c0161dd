package nacos

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
)

// Nacos pushes such instances. rnacos, which the integration test runs, leaves the unhealthy ones out.
func TestUnhealthyDisabledAndWeightlessInstancesAreNotReady(t *testing.T) {
	var reasons []string
	for _, i := range instances([]host{
		{Healthy: true, Enabled: true, Weight: 1}, {Enabled: true, Weight: 1}, {Healthy: true, Weight: 1}, {Healthy: true, Enabled: true},
	}) {
		reasons = append(reasons, i.Unready)
	}
	assert.Equal(t, []string{"", "Nacos lists it as unhealthy", "Nacos lists it as disabled", "its weight in Nacos is 0"}, reasons)
}

func TestAPayloadHasTheBytesThatTheSDKSends(t *testing.T) {
	const fromSDK = "\x120\x1a\x12HealthCheckRequest:\x10\n\vaccessToken\x12\x01tB\b10.0.0.1\x1a\x04\x12\x02{}" // nacos-sdk-go 2.3.2.
	data, err := codec{}.Marshal(&payload{
		kind: "HealthCheckRequest", headers: map[string]string{"accessToken": "t"}, clientIP: "10.0.0.1", body: []byte("{}"),
	})
	require.NoError(t, err)
	assert.Equal(t, fromSDK, string(data))

	var decoded payload
	require.NoError(t, codec{}.Unmarshal([]byte(fromSDK+"\x48\x01"), &decoded), "with a field that it does not know")
	assert.Equal(t, payload{kind: "HealthCheckRequest", body: []byte("{}")}, decoded)
	assert.Error(t, codec{}.Unmarshal(data[:len(data)-1], &decoded))
}

func TestTheServersAddresses(t *testing.T) {
	assert.Equal(t, server{"http://nacos:8848/nacos", "nacos:9848", false}, parseServer("http://nacos/"))
	assert.Equal(t, server{"https://[::1]:443/registry", "[::1]:1443", true}, parseServer("https://[::1]:443/registry/"))
}

func TestALoginTriesTheNewerPathOnlyIfTheOlderMayBeMissing(t *testing.T) {
	for status, wanted := range map[int]string{404: "token", 410: "token", 500: "token", 403: ""} {
		nacos3 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/nacos/v3/auth/user/login" {
				http.Error(w, r.FormValue("password"), status)
			} else if r.PostFormValue("username") == "ops" && r.PostFormValue("password") == "a&b c" {
				fmt.Fprint(w, `{"accessToken": "token", "tokenTtl": 18000}`)
			}
		}))
		token, err := parseServer(nacos3.URL).login(t.Context(), "ops", "a&b c")
		assert.Equal(t, wanted, token, status)
		assert.NotContains(t, fmt.Sprint(err), "a&b c")
		nacos3.Close()
	}
}

// simulated is a server that does what the makers' Nacos does, and rnacos does not. The test plays its part step by step.
type simulated struct {
	t            *testing.T
	unregistered atomic.Int32  // How many of the next requests get error 301.
	subscribes   chan string   // The bodies of the subscriptions.
	responses    chan *payload // To the subscriptions.
	toClient     chan *payload
	fromClient   chan *payload

	healthChecks chan time.Time
	reports      chan string // The first address of each.
	ended        chan error
}

func message(kind, body string) *payload { return &payload{kind: kind, body: []byte(body)} }

func list(kind, ip string, madeAt int) *payload {
	return message(kind, fmt.Sprintf(`{"resultCode": 200, "requestId": "%d", "serviceInfo": {"lastRefTime": %[1]d, "hosts": [{"ip": %q, "port": 80}]}}`, madeAt, ip))
}

// watchSimulated starts a watch, and returns when that has asked for its subscription.
func watchSimulated(t *testing.T) *simulated {
	t.Parallel()
	s := &simulated{
		t: t, subscribes: make(chan string, 9), responses: make(chan *payload, 9), toClient: make(chan *payload, 9), fromClient: make(chan *payload, 9),
		healthChecks: make(chan time.Time), reports: make(chan string, 9), ended: make(chan error, 1),
	}
	s.unregistered.Store(1) // It is slow to register the connection.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.ForceServerCodec(codec{}), grpc.UnknownServiceHandler(s.handle))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	target := spec.Nacos{Server: fmt.Sprint("http://127.0.0.1:", listener.Addr().(*net.TCPAddr).Port-1000), Service: "web", Group: "shop"}
	report := func(found []discovery.Instance, _ error) { s.reports <- found[0].Address }
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(stop)
	go func() { s.ended <- Source{}.watch(ctx, target, report, s.healthChecks) }()

	var setup struct{ Labels map[string]string }
	require.NoError(t, json.Unmarshal(next(t, s.fromClient).body, &setup))
	require.Subset(t, setup.Labels, map[string]string{"source": "sdk", "module": "naming"})
	require.JSONEq(t, `{"module": "naming", "namespace": "public", "groupName": "shop", "serviceName": "web", "clusters": "", "subscribe": true}`,
		next(t, s.subscribes))
	return s
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(20 * time.Second):
		require.FailNow(t, "nothing has come")
	}
	return value
}

func (s *simulated) handle(_ any, stream grpc.ServerStream) error {
	if method, _ := grpc.MethodFromServerStream(stream); method == "/BiRequestStream/requestBiStream" {
		return s.handleStream(stream)
	}

	request := new(payload)
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	switch {
	case request.kind != "ServerCheckRequest" && s.unregistered.Add(-1) >= 0:
		return stream.SendMsg(message("ErrorResponse", `{"resultCode": 500, "errorCode": 301, "message": "Connection is unregistered."}`))
	case request.kind != "SubscribeServiceRequest":
		return stream.SendMsg(message("Response", `{"resultCode": 200}`))
	}
	s.subscribes <- string(request.body)
	select {
	case response := <-s.responses:
		return stream.SendMsg(response)
	case <-stream.Context().Done():
		return nil
	}
}

func (s *simulated) handleStream(stream grpc.ServerStream) error {
	go func() {
		for received := new(payload); stream.RecvMsg(received) == nil; received = new(payload) {
			s.fromClient <- received
		}
	}()
	for {
		select {
		case request := <-s.toClient:
			_ = stream.SendMsg(request)
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (s *simulated) requireAck(kind, id string) {
	s.t.Helper()
	ack := next(s.t, s.fromClient)
	require.Equal(s.t, kind, ack.kind)
	require.JSONEq(s.t, `{"resultCode": 200, "errorCode": 0, "requestId": "`+id+`"}`, string(ack.body))
}

func TestTheServersRequestsAreAnswered(t *testing.T) {
	s := watchSimulated(t)
	s.responses <- list("SubscribeServiceResponse", "10.0.0.1", 1)
	assert.Equal(t, "10.0.0.1:80", next(t, s.reports))

	s.toClient <- message("SetupAckRequest", `{"abilityTable": {}}`) // It wants no answer.
	s.toClient <- message("ClientDetectionRequest", `{"requestId": "1"}`)
	s.requireAck("ClientDetectionResponse", "1")
	s.toClient <- list("NotifySubscriberRequest", "10.0.0.2", 2)
	s.requireAck("NotifySubscriberResponse", "2")
	assert.Equal(t, "10.0.0.2:80", next(t, s.reports))

	s.toClient <- message("ConnectResetRequest", `{"requestId": "3"}`)
	assert.ErrorContains(t, next(t, s.ended), "asked for a new connection")
}

func TestAnOlderListIsNeverReported(t *testing.T) {
	s := watchSimulated(t)
	s.toClient <- list("NotifySubscriberRequest", "10.0.0.5", 5)
	assert.Equal(t, "10.0.0.5:80", next(t, s.reports))
	s.responses <- list("SubscribeServiceResponse", "10.0.0.1", 6)
	s.healthChecks <- time.Now() // So the response has been read.

	s.toClient <- list("NotifySubscriberRequest", "10.0.0.4", 4)
	require.ErrorContains(t, next(t, s.ended), "older")
	assert.Empty(t, s.reports)
}

func TestASubscriptionWithNoPushIsRepeated_AndAForgottenConnectionIsNoticed(t *testing.T) {
	s := watchSimulated(t)
	s.responses <- list("SubscribeServiceResponse", "10.0.0.1", 1)
	s.responses <- list("SubscribeServiceResponse", "10.0.0.2", 2)
	s.healthChecks <- time.Now()
	assert.Equal(t, []string{"10.0.0.1:80", "10.0.0.2:80"}, []string{next(t, s.reports), next(t, s.reports)})

	s.unregistered.Store(1)
	s.healthChecks <- time.Now()
	assert.ErrorContains(t, next(t, s.ended), "unregistered")
}

func TestABadResponseIsNoEmptyList(t *testing.T) {
	for wanted, body := range map[string]string{
		"check the login and its permissions": `{"resultCode": 500, "errorCode": 403, "message": "authorization failed!"}`,
		"no list of instances":                `{"resultCode": 200}`,
		"read Nacos's":                        `<html>`,
	} {
		t.Run(wanted, func(t *testing.T) {
			s := watchSimulated(t)
			s.responses <- message("SubscribeServiceResponse", body)
			require.ErrorContains(t, next(t, s.ended), wanted)
			assert.Empty(t, s.reports)
		})
	}
}
