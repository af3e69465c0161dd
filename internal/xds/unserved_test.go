package xds

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/assert"
)

func TestAStreamGoesOnAfterARequestForAnUnservedType(t *testing.T) {
	p := simulate(t)
	p.ask(resource.RuntimeType, "", "", "flags")
	p.ask(resource.ExtensionConfigType, "", "", "filter")
	p.ask(resource.ClusterType, "", "")
	p.expect(resource.ClusterType)
}

func TestRequestsForAnUnservedTypeAreRateLimited(t *testing.T) {
	p := simulate(t)
	request := &discoveryv3.DiscoveryRequest{Node: &corev3.Node{Id: p.id}, TypeUrl: resource.RuntimeType}
	for range 5 * requestBurst {
		if p.Send(request) != nil {
			break
		}
	}
	_, err := p.Recv()
	assert.ErrorContains(t, err, "requests a second")
}

func TestAnUnservedTypeIsLoggedOnceAndOnlySoManyAre(t *testing.T) {
	var log bytes.Buffer
	s := &stream{server: New(Options{Log: slog.New(slog.NewTextHandler(&log, nil))})}
	for i := range 100 {
		s.logUnserved(resource.RuntimeType)
		s.logUnserved(fmt.Sprint(i, strings.Repeat("x", 10_000)))
	}

	assert.Equal(t, 1, strings.Count(log.String(), resource.RuntimeType))
	assert.Equal(t, maxUnservedTypes, strings.Count(log.String(), "\n"))
	assert.Less(t, log.Len(), 10_000)
}
