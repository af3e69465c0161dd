package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

const (
	requestMethod = "/Request/request"
	streamMethod  = "/BiRequestStream/requestBiStream"

	maxMessageSize = 64 << 20
	// setupPause gives Nacos the time to register a connection. Not every version says when it has.
	setupPause = 100 * time.Millisecond

	resultSuccess     = 200
	errorUnregistered = 301
	errorNoRight      = 403
)

// If the server's name has several addresses, each connection tries them in another order.
const shuffleAddresses = `{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}`

// connection is one client of Nacos. Nacos knows a client by its TCP connection, which carries the client's requests
// as unary calls, and Nacos's own requests on one stream. A connection is never mended: its subscription ends with it.
type connection struct {
	grpc     *grpc.ClientConn
	stream   grpc.ClientStream
	clientIP string
}

// result is what every response has.
type result struct {
	ResultCode int    `json:"resultCode"`
	ErrorCode  int    `json:"errorCode"`
	Message    string `json:"message,omitempty"`
	RequestID  string `json:"requestId"`
}

// refusalError is a response that reports a failure.
type refusalError struct{ result }

func (e refusalError) Error() string {
	return fmt.Sprintf("it was refused with code %d, %.200q", e.ErrorCode, e.Message)
}

func isRefusal(err error, code int) bool {
	refusal, ok := errors.AsType[refusalError](err)
	return ok && refusal.ErrorCode == code
}

// connect opens a connection, which is closed when ctx ends.
func connect(ctx context.Context, to server) (*connection, error) {
	security := insecure.NewCredentials()
	if to.tls {
		security = credentials.NewTLS(nil)
	}
	channel, err := grpc.NewClient("dns:///"+to.grpcAddress,
		grpc.WithTransportCredentials(security),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(shuffleAddresses),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(codec{}), grpc.MaxCallRecvMsgSize(maxMessageSize)),
	)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = channel.Close() })
	c := &connection{grpc: channel}

	var link peer.Peer
	if _, err := c.call(ctx, "ServerCheckRequest", nil, map[string]any{"module": "internal"}, grpc.Peer(&link)); err != nil {
		return nil, err
	}
	c.clientIP, _, _ = net.SplitHostPort(link.LocalAddr.String())

	if err := c.setUp(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// setUp opens the stream, and waits until Nacos has registered the connection.
func (c *connection) setUp(ctx context.Context) (err error) {
	c.stream, err = c.grpc.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, streamMethod)
	if err != nil {
		return err
	}
	setup := map[string]any{
		"module":        "internal",
		"clientVersion": "controlplane",
		"labels":        map[string]string{"source": "sdk", "module": "naming", "AppName": "controlplane"},
	}
	if err := c.stream.SendMsg(c.newPayload("ConnectionSetupRequest", nil, setup)); err != nil {
		return err
	}

	for deadline := time.Now().Add(timeout); ; {
		time.Sleep(setupPause)
		err := c.checkHealth(ctx)
		if !isRefusal(err, errorUnregistered) || time.Now().After(deadline) {
			return err
		}
	}
}

// checkHealth fails if Nacos is silent, or no longer knows the connection.
func (c *connection) checkHealth(ctx context.Context) error {
	_, err := c.call(ctx, "HealthCheckRequest", nil, map[string]any{"module": "internal"})
	return err
}

// call sends a request, and returns its response if that reports success.
func (c *connection) call(ctx context.Context, kind string, headers map[string]string, body any, options ...grpc.CallOption) (*payload, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response := new(payload)
	if err := c.grpc.Invoke(ctx, requestMethod, c.newPayload(kind, headers, body), response, options...); err != nil {
		return nil, errors.New(status.Convert(err).Message())
	}

	// A failure comes as an ErrorResponse, or as a response of the usual type.
	var outcome result
	if err := response.decodeBody(&outcome); err != nil {
		return nil, err
	}
	if outcome.ResultCode != resultSuccess {
		return nil, refusalError{outcome}
	}
	return response, nil
}

// receive answers Nacos's requests, and hands over each push, until the connection fails.
func (c *connection) receive(onPush func(*payload) error) error {
	for {
		request := new(payload)
		if err := c.stream.RecvMsg(request); err != nil {
			return fmt.Errorf("the connection is lost (%s)", status.Convert(err).Message())
		}

		var err error
		switch request.kind {
		case "NotifySubscriberRequest":
			if err = onPush(request); err == nil {
				err = c.acknowledge(request)
			}
		case "ClientDetectionRequest":
			err = c.acknowledge(request)
		case "ConnectResetRequest":
			// It may name another server, but only the server of the config gets the login.
			_ = c.acknowledge(request)
			err = errors.New("the server has asked for a new connection")
		}
		if err != nil {
			return err
		}
	}
}

// acknowledge answers a request of Nacos's. Otherwise Nacos would repeat a push, or drop the connection.
func (c *connection) acknowledge(request *payload) error {
	var asked result
	if err := request.decodeBody(&asked); err != nil {
		return err
	}
	kind := strings.TrimSuffix(request.kind, "Request") + "Response"
	return c.stream.SendMsg(c.newPayload(kind, nil, result{ResultCode: resultSuccess, RequestID: asked.RequestID}))
}

func (c *connection) newPayload(kind string, headers map[string]string, body any) *payload {
	encoded, _ := json.Marshal(body) // A body holds only text, integers and booleans.
	return &payload{kind: kind, headers: headers, clientIP: c.clientIP, body: encoded}
}
