package verify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"example.com/controlplane/internal/spec"
)

// maxProbeBody is how much of a reply is searched for the wanted text.
const maxProbeBody = 1 << 20

// newRequest makes the service's verify request.
func newRequest(ctx context.Context, origin string, service spec.Service) (*http.Request, error) {
	method := http.MethodGet
	var body []byte
	if service.Protocol == spec.GRPC {
		method = http.MethodPost
		body = make([]byte, 5) // The frame of an empty message.
	}
	request, err := http.NewRequestWithContext(ctx, method, origin+service.Verify.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Host = requestHost(service, request.URL)
	for name, value := range service.Verify.Headers {
		request.Header.Set(name, value)
	}
	if service.Protocol == spec.GRPC {
		request.Header.Set("Content-Type", "application/grpc")
		request.Header.Set("Te", "trailers")
	}
	return request, nil
}

// requestHost returns the host that a request for a service names.
func requestHost(service spec.Service, target *url.URL) string {
	if host := service.ProbeHost(); host != "*" {
		return host
	}
	return target.Host
}

func newTransport(name string, http2 bool) *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!http2)
	protocols.SetHTTP2(http2)
	protocols.SetUnencryptedHTTP2(http2)
	// These requests ask whether something answers. The server cannot know which certificates the clients trust.
	return &http.Transport{Protocols: protocols, TLSClientConfig: &tls.Config{ServerName: name, InsecureSkipVerify: true}}
}

// replyFault says what is wrong with a backend's reply, or returns "".
func replyFault(service spec.Service, response *http.Response) string {
	want := service.Verify
	status := response.StatusCode
	statusOK := status == want.Status
	if want.Status == 0 {
		statusOK = status/100 == 2
	}
	if !statusOK {
		return fmt.Sprintf("the backend answered %d", status)
	}
	if want.Body == "" && service.Protocol != spec.GRPC {
		return "" // The body may be a stream with no end.
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxProbeBody))
	switch {
	case !bytes.Contains(body, []byte(want.Body)):
		return fmt.Sprintf("the body lacks %q", want.Body)
	case service.Protocol != spec.GRPC:
		return ""
	case err != nil:
		return fmt.Sprintf("the reply broke off: %v", err)
	}
	return grpcFault(want.Path, response, body)
}

// wholeReplyFault is [replyFault], and also wants the reply to end as it should, unless it is a stream of events.
func wholeReplyFault(service spec.Service, response *http.Response) string {
	fault := replyFault(service, response)
	if fault != "" || strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return fault
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return fmt.Sprintf("the reply broke off in its body (%v)", err)
	}
	return ""
}

// servingFrame is the frame of a HealthCheckResponse whose status is SERVING.
const servingFrame = "\x00\x00\x00\x00\x02\x08\x01"

func grpcFault(method string, response *http.Response, body []byte) string {
	if status := cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status")); status != "0" {
		return fmt.Sprintf("the backend answered with the gRPC status %.10q", status)
	}
	if method == spec.GRPCHealthCheck && string(body) != servingFrame {
		return "the backend's health is not SERVING"
	}
	return ""
}
