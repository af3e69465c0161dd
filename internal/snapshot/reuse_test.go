package snapshot

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

// world is a config that is edited one piece at a time, as users do, and all else that a build depends on.
type world struct {
	settings  string
	listeners string
	services  map[string][2]string // By name: where it is, and its other keys.
	in        Input
}

var (
	listenerChoices = []string{
		`{name: main, address: ":80"}`,
		`{name: main, address: ":80", edge: true}, {name: side, address: ":81", groups: [east]}`,
		`{name: main, address: ":80", edge: true, trusted_hops: 1, redirect_to_https: true},
		 {name: a, address: ":8443", groups: [east], tls: [{cert: a, key: a}]}, {name: b, address: ":9443", tls: [{cert: a, key: a}]}`,
	}
	settingChoices = []string{
		"", "edition: 2", "default_service: s0", `proxies: {admin: "http://{peer}:9901", traffic: "http://{peer}:80"}`,
	}
	hostChoices = []string{`"*"`, "a.test", "b.test", `"*.test"`, "a.test, b.test", "c.example"}
	keyChoices  = []string{
		"", "timeout: 9s,", "sticky: true,", "verify: {},", "verify: {path: /s0},", "protocol: grpc, verify: {path: /NAME},",
		"allow: [10.0.0.0/8],", "rate_limit: {requests: 1, per: 1s},", "error_page: page,", "preview: {host: NAME.preview.test},",
		"forward_auth: {url: 'http://10.0.0.9/'},", "upstream_tls: {sni: x, ca: ca},", "compress: true, cors: {origins: ['*']},",
		"routes: [{match: {path: /NAME/x}, respond: {file: page}}],", "envoy: {virtual_host: {include_request_attempt_count: true}},",
		"envoy: {route: {route: {cluster: s0_blue}}},", "shadow: {methods: [POST]},", "listeners: [main],", "max_body: 1MiB,",
		"basic_auth: {file: users},", "forward_auth: {url: 'http://10.0.0.8/', copy_headers: [x-user]},", "preview: {header: x-next},",
		"routes: [{match: {prefix: /NAME/in}, allow: [10.0.0.0/8]}],", "health: {path: /up},",
	}
	serviceNames = []string{"s0", "s1", "s2", "s3"}
)

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

// apply edits the config, and leaves the world as it is if the result is not valid.
func (w *world) apply(edit func(*world)) {
	next := world{settings: w.settings, listeners: w.listeners, services: maps.Clone(w.services), in: w.in}
	edit(&next)

	text := fmt.Sprintf("%s\nlisteners: [%s]\nservices:\n", next.settings, next.listeners)
	for name, service := range next.services {
		text += fmt.Sprintf("  %s: {hosts: [%s], prefix: /%[1]s, %[3]s initial: blue, backends: {blue: {static: '10.0.0.1:80'}, green: {registry: %[1]s}}}\n",
			name, service[0], strings.ReplaceAll(service[1], "NAME", name))
	}
	config, err := spec.Parse("config", []byte(text))
	if err != nil {
		return
	}
	if next.in.State, err = w.in.State.Apply(config); err == nil {
		next.in.State.Maintenance = w.in.State.Maintenance
		*w = next
	}
}

func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	copied := map[K]V{key: value}
	for k, v := range m {
		if k != key {
			copied[k] = v
		}
	}
	return copied
}

func (w *world) change(t *rapid.T) {
	in := &w.in
	in.Generation++
	in.Advance, in.Unused = nil, nil
	service := pick(t, spec.Names(in.State.Traffic)...)
	maintenance := in.State.Maintenance

	switch pick(t, "edit", "edit", "edit", "remove", "settings", "listeners", "switch", "split", "split", "pools", "file", "maintenance", "other") {
	case "edit":
		w.apply(func(w *world) {
			w.services[pick(t, serviceNames...)] = [2]string{pick(t, hostChoices...), pick(t, keyChoices...)}
		})
	case "remove":
		w.apply(func(w *world) { delete(w.services, service) })
	case "settings":
		w.apply(func(w *world) { w.settings = pick(t, settingChoices...) })
	case "listeners":
		w.apply(func(w *world) { w.listeners = pick(t, listenerChoices...) })
	case "switch":
		in.State, _ = in.State.Switch(service, pick(t, "blue", "green"), in.Generation)
	case "split":
		split := pick(t,
			spec.Split{Weight: 10}, spec.Split{Groups: map[string]uint32{"east": 50}}, spec.Split{Weight: 20, Groups: map[string]uint32{"west": 100}},
			spec.Split{Mirror: &spec.Mirror{}}, spec.Split{Mirror: &spec.Mirror{Group: "east"}, Groups: map[string]uint32{"east": 0}})
		split.Backend = in.State.Idle(service)
		in.State = in.State.Shift(service, in.State.Live(service), split, in.Generation)
	case "pools":
		in.Pools = with(in.Pools, service+"_green", &spec.Pool{Endpoints: []spec.Endpoint{{Address: pick(t, "10.0.0.2:80", "10.0.0.3:80"), Weight: 1}}})
	case "file":
		files := pick(t, spec.Files{Cert: "ca"}, spec.Files{Plain: spec.PlainFile{Kind: spec.PageFile, Path: "page"}},
			spec.Files{Plain: spec.PlainFile{Kind: spec.ErrorPageFile, Path: "page"}})
		content := []byte(strings.Repeat("x", pick(t, 1, 5000)))
		in.Secrets = with(in.Secrets, files, spec.PEM{Cert: content, Plain: content})
	case "maintenance":
		page := spec.PageWithMessage(strings.Repeat("x", pick(t, 1, 5000)))
		maintenance = maintenance.With(&spec.Maintenance{
			Services: map[string]spec.Notice{service: {Page: pick(t, page.Digest(), ""), RetryAfter: pick[spec.Duration](t, 1e9, 2e9)}},
			Pages:    map[string]spec.MaintenancePage{page.Digest(): page},
		})
	case "other":
		pick(t,
			func() { in.ProbeToken += "x" },
			func() { in.Ownership.Mark += "x" },
			func() { in.Challenges = map[string]Challenge{"a.test": {Path: "/x", Body: "y"}} },
			func() { in.Challenges = nil },
			func() { in.Advance = map[string][]Type{spec.AnyGroup: {CDS}} },
			func() { in.Unused = func(string, Retired) bool { return true } },
		)()
	}
	in.State.Maintenance = maintenance
}

func TestBuildingOnlyWhatChangedGivesTheBytesOfAWholeRebuild(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{listeners: pick(t, listenerChoices...), services: map[string][2]string{}, in: Input{ProbeToken: "TOKEN"}}
		w.apply(func(w *world) {
			for _, name := range serviceNames[:3] {
				w.services[name] = [2]string{pick(t, hostChoices...), ""}
			}
		})

		previous := Resume(nil)
		for range 12 {
			w.change(t)

			// The whole rebuild has no parts, and a config from which nothing has been worked out yet.
			bare, whole := *previous, w.in
			bare.parts = nil
			whole.State.Config = new(*w.in.State.Config)
			want, wantErr := Build(whole, &bare)
			got, err := Build(w.in, previous)
			require.Equal(t, wantErr, err)
			if err != nil {
				continue
			}

			require.Equal(t, want.Digest(), got.Digest())
			require.Equal(t, want.Views, got.Views)
			previous = got
		}
	})
}

func TestEachInputOfABuildIsKnownToTheComparison(t *testing.T) {
	var fields []string
	for _, each := range []any{Input{}, spec.State{}} {
		for field := range reflect.TypeOf(each).Fields() {
			fields = append(fields, field.Name)
		}
	}
	const known = "State Generation ProbeToken Ownership Secrets Challenges Pools Prove Spare Advance Unused Abandoned Config Traffic Maintenance"
	assert.ElementsMatch(t, strings.Fields(known), fields, "if resources depend on a new field, add it to compare and to world.change")
}

func TestASwitchAndAnEditRebuildOneVirtualHost(t *testing.T) {
	text := "listeners: [{name: main, address: ':80'}]\nservices:\n"
	for _, name := range serviceNames {
		text += fmt.Sprintf("  %s:\n    hosts: [%[1]s.test]\n    initial: a\n    backends: {a: {static: '[::1]:1'}, b: {static: '[::1]:2'}}\n", name)
	}
	rebuilt := func(before, after *Set) (domains []string) {
		for key, host := range after.parts.hosts {
			if before.parts.hosts[key] != host {
				domains = append(domains, key.domain)
			}
		}
		return slices.Sorted(slices.Values(domains))
	}

	state, _ := spec.State{}.Apply(spectest.Parse(t, text))
	first := build(t, state, 1, Resume(nil))
	state, _ = state.Switch("s1", "b", 2)
	second := build(t, state, 2, first)
	assert.Equal(t, []string{"s1.test"}, rebuilt(first, second))
	assert.Same(t, first.View("").Types[CDS], second.View("").Types[CDS])

	state, _ = state.Apply(spectest.Parse(t, text+"    timeout: 1s\n"))
	assert.Equal(t, []string{"s3.test"}, rebuilt(second, build(t, state, 3, second)))
}
