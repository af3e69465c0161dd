package snapshot

import (
	"encoding/json"
	"flag"
	"os"
	"testing"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

var update = flag.Bool("update", false, "write the golden files anew")

// A change to lds.golden.yaml drains every user's connections when they upgrade.
func TestResourcesMatchTheGoldenFiles(t *testing.T) {
	view := build(t, loadState(t, "full"), 1, Resume(nil)).View("any")
	for _, kind := range []Type{CDS, EDS, LDS, RDS} {
		assertGoldenYAML(t, kind, decodeResources(t, view, kind))
	}
}

func TestEachFeatureMatchesItsGoldenFile(t *testing.T) {
	tenPercent := &spec.Split{Backend: "green", Weight: 10}
	secondWave := &spec.Split{Backend: "green", Groups: map[string]uint32{"first": 100, "second": 25}}
	everyGroup := []string{spec.AnyGroup}

	for name, feature := range map[string]struct {
		config string
		split  *spec.Split // For every service.
		views  []string
		types  []Type
	}{
		"split":        {config: "split", split: tenPercent, views: everyGroup, types: []Type{RDS}},
		"waves":        {config: "split", split: secondWave, views: []string{"first", "second", spec.AnyGroup}, types: []Type{RDS}},
		"sticky":       {config: "sticky", split: tenPercent, views: everyGroup, types: []Type{RDS}},
		"edge":         {config: "edge", views: everyGroup, types: []Type{LDS, RDS, CDS}},
		"health":       {config: "health", views: everyGroup, types: []Type{CDS}},
		"balance":      {config: "balance", views: everyGroup, types: []Type{CDS, RDS}},
		"client":       {config: "client", views: []string{ClientPrefix + spec.AnyGroup}, types: Types},
		"client-split": {config: "client", split: tenPercent, views: []string{ClientPrefix + spec.AnyGroup}, types: []Type{RDS}},
	} {
		t.Run(name, func(t *testing.T) {
			state := loadState(t, feature.config)
			if feature.split != nil {
				for service := range state.Config.Services {
					state = state.Shift(service, "blue", *feature.split, 2)
				}
			}
			set := build(t, state, 2, Resume(nil))

			resources := map[string][]json.RawMessage{}
			for _, view := range feature.views {
				for _, kind := range feature.types {
					resources[kind+" of "+view] = decodeResources(t, set.View(view), kind)
				}
			}
			assertGoldenYAML(t, name, resources)
		})
	}
}

func TestBootstrapsMatchTheGoldenFiles(t *testing.T) {
	plain := Bootstrap{Node: "edge-1", Group: "edge", XDS: []string{"127.0.0.1:18000"}, Admin: "127.0.0.1:9901"}
	full := Bootstrap{
		Node:           "edge-1",
		Group:          "edge",
		XDS:            []string{"10.0.0.1:18000", "xds.test:18000"},
		Admin:          "[::1]:9901",
		Standby:        "unix:/run/standby.sock",
		Token:          "100%secret",
		TLS:            true,
		CA:             "/tls/ca.crt",
		Client:         spec.Files{Cert: "/tls/proxy.crt", Key: "/tls/proxy.key"},
		StatsInterval:  DefaultStatsInterval,
		MaxConnections: DefaultMaxConnections,
		MaxHeapMiB:     DefaultMaxHeapMiB,
	}
	named := plain
	named.TLS = true
	named.ServerName = "xds.test"
	named.Standby = "localhost:18001"
	named.StatsInterval = DefaultStatsInterval
	named.AllStats = true

	for file, render := range map[string]func() ([]byte, error){
		"bootstrap-plain.golden.yaml":        plain.YAML,
		"bootstrap-full.golden.yaml":         full.YAML,
		"bootstrap-named.golden.yaml":        named.YAML,
		"bootstrap-client-plain.golden.json": plain.ClientJSON,
		"bootstrap-client-full.golden.json":  full.ClientJSON,
	} {
		got, err := render()
		require.NoError(t, err)
		assertGolden(t, file, got)
	}
}

// loadState returns the state after the first apply of a config in testdata.
func loadState(t *testing.T, name string) spec.State {
	text, err := os.ReadFile("testdata/" + name + ".yaml")
	require.NoError(t, err)
	state, err := spec.State{}.Apply(spectest.Parse(t, string(text)))
	require.NoError(t, err)
	return state
}

func decodeResources(t *testing.T, view *View, kind Type) []json.RawMessage {
	decoded := map[Type]proto.Message{
		CDS: &clusterv3.Cluster{},
		EDS: &endpointv3.ClusterLoadAssignment{},
		LDS: &listenerv3.Listener{},
		RDS: &routev3.RouteConfiguration{},
	}[kind]

	resources := []json.RawMessage{}
	for _, item := range view.Types[kind].Items {
		require.NotNil(t, decoded, "this view should have no %s", kind)
		require.NoError(t, proto.Unmarshal(item.Encoded, decoded))
		text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(decoded)
		require.NoError(t, err)
		resources = append(resources, text)
	}
	return resources
}

func assertGoldenYAML(t *testing.T, name string, value any) {
	got, err := spec.YAML(value)
	require.NoError(t, err)
	assertGolden(t, name+".golden.yaml", got)
}

func assertGolden(t *testing.T, file string, got []byte) {
	path := "testdata/" + file
	if *update {
		require.NoError(t, os.WriteFile(path, got, 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), string(got), "%s differs; if this is meant, run the test with -update", path)
}
