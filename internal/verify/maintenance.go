package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"example.com/controlplane/internal/spec"
)

// grpcUnavailable is the status that Envoy gives a gRPC call in place of a 503.
const grpcUnavailable = "14"

// pageOf returns the digest of the maintenance page that a proxy itself has answered with, or "".
func pageOf(response *http.Response) string {
	isUnavailable := response.StatusCode == http.StatusServiceUnavailable || response.Header.Get("Grpc-Status") == grpcUnavailable
	fromBackend := response.Header.Get(spec.DetailsHeader) == "via_upstream"
	if !isUnavailable || fromBackend {
		return ""
	}
	return response.Header.Get(spec.MaintenanceHeader)
}

// ExpectPage sends the probe's request as any user would, with no secret. It fails unless the reply is the maintenance page with that digest.
func (p Probe) ExpectPage(ctx context.Context, digest string) error {
	ctx, cancel := context.WithTimeout(ctx, spec.ProbeTimeout+2*time.Second)
	defer cancel()
	request, err := p.userRequest(ctx)
	if err != nil {
		return err
	}
	request.Header.Del("Accept-Encoding") // The transport then undoes any compression itself.

	transport := p.transportFor(request)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("got no reply: %w", err)
	}
	defer response.Body.Close()

	if pageOf(response) != digest {
		return fmt.Errorf("got a %d that is not the maintenance page", response.StatusCode)
	}
	if p.Service.Protocol == spec.GRPC {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxProbeBody))
	if err != nil || (spec.MaintenancePage{HTML: string(body)}).Digest() != digest {
		return errors.New("got the 503, but with another body than the maintenance page")
	}
	return nil
}
