package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/api"
)

const (
	// replyTimeout is how long the server may take to answer a call with JSON.
	replyTimeout = time.Minute

	healthCheckInterval = time.Second
	healthCheckTimeout  = 3 * time.Second
)

// call makes a request, and decodes its reply.
func call[R any](ctx context.Context, c *Client, r request) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()

	var reply R
	data, err := c.send(ctx, r)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("%s did not answer as controlplane does; check --server", strings.Join(c.servers, ","))
	}
	return reply, nil
}

// send makes a request, and returns the reply's body. After a replica has failed, the next replica
// is tried: at once if the request has changed nothing, and otherwise with the next request.
func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	var reported error
	for range c.servers {
		failovers := c.failovers.Load()
		data, err := c.sendTo(ctx, c.servers[int(failovers)%len(c.servers)], r)
		if !isTemporary(err) {
			return data, err
		}
		c.failovers.CompareAndSwap(failovers, failovers+1)

		// The error of a replica that was reached tells more than the error of a replica that is down.
		if reported == nil || !isUnsent(err) {
			reported = err
		}

		unsafeToRepeat := r.method != http.MethodGet && mayHaveActed(err)
		if unsafeToRepeat || ctx.Err() != nil {
			break
		}
	}
	return nil, reported
}

func (c *Client) sendTo(ctx context.Context, server string, r request) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if len(c.servers) > 1 {
		go c.cancelIfHanging(ctx, server, cancel)
	}

	// connected stays true even if a later dial fails: net/http itself repeats a request that has an idempotency key.
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	httpRequest, err := c.newHTTPRequest(httptrace.WithClientTrace(ctx, trace), server, r)
	if err != nil {
		return nil, err
	}

	response, err := c.http.Do(httpRequest)
	if err != nil {
		return nil, newConnectionError(server, errors.Unwrap(err), !connected.Load())
	}
	defer response.Body.Close()
	return readReply(server, response)
}

func (c *Client) newHTTPRequest(ctx context.Context, server string, r request) (*http.Request, error) {
	target, body, err := r.encode()
	if err != nil {
		return nil, fmt.Errorf("encode the parameters: %w", err)
	}
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, server+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}

	if c.token != "" {
		httpRequest.Header.Set("Authorization", "Bearer "+c.token)
	}
	if r.idempotencyKey != "" {
		httpRequest.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	return httpRequest, nil
}

func readReply(server string, response *http.Response) ([]byte, error) {
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, newConnectionError(server, err, false)
	}
	if response.StatusCode == http.StatusOK {
		return data, nil
	}

	var problem api.Problem
	if json.Unmarshal(data, &problem) == nil && problem.Code != "" {
		return nil, &problem
	}

	// A load balancer's 5xx does not say whether the server got the request.
	err = fmt.Errorf("%s answered %s, and not as controlplane does: %.200q; check --server", server, response.Status, bytes.TrimSpace(data))
	return nil, &ConnectionError{Err: err, Unsent: response.StatusCode < http.StatusInternalServerError}
}

// cancelIfHanging ends a call to a replica that hangs. A call may rightly take long, but a health check may not.
func (c *Client) cancelIfHanging(ctx context.Context, server string, cancel context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(healthCheckInterval):
		}
		if c.hangs(ctx, server) {
			cancel(errors.New("it hangs"))
		}
	}
}

func (c *Client) hangs(ctx context.Context, server string) bool {
	ctx, cancel := context.WithTimeout(ctx, healthCheckTimeout)
	defer cancel()

	check, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/healthz", nil)
	if err != nil {
		return false
	}
	response, err := c.http.Do(check)
	if err != nil {
		return ctx.Err() != nil
	}
	_ = response.Body.Close()
	return false
}
