package dashboard_test

import (
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/admin"
	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/store"
)

// installation is the real dashboard and API in process, over a controller with simulated proxies.
type installation struct {
	*sim.Site
	front   http.Handler
	keyring *access.Keyring
}

// install runs a test on a fake clock, with a config that the proxies a and b have proven.
func install(t *testing.T, config string, test func(*testing.T, *installation)) {
	t.Helper()
	sim.Run(t, config, []string{"a", "b"}, func(t *testing.T, s *sim.Site) { test(t, installOver(s)) })
}

func installOver(s *sim.Site) *installation {
	keyring := access.New(access.Policy{})
	require.NoError(s.T, keyring.Load(new(store.Memory).Open()))

	process := &soleReplica{}
	options := admin.Options{
		Process: process, Keyring: keyring, Log: slog.New(slog.DiscardHandler), Certificates: func() []api.Certificate { return nil },
	}
	process.leader = admin.NewLeader(options, s.Controller)
	return &installation{Site: s, front: admin.NewFront(options), keyring: keyring}
}

// soleReplica stands in for the process around a leader.
type soleReplica struct{ leader http.Handler }

func (p *soleReplica) Delegate(w http.ResponseWriter, r *http.Request) error {
	p.leader.ServeHTTP(w, r)
	return nil
}

func (*soleReplica) Ready() bool                  { return true }
func (*soleReplica) Replicas() api.Replicas       { return api.Replicas{} }
func (*soleReplica) Metrics() prometheus.Gatherer { return prometheus.NewRegistry() }
func (*soleReplica) Readmit()                     {}

func (in *installation) RoundTrip(r *http.Request) (*http.Response, error) {
	served := r.Clone(r.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	reply := httptest.NewRecorder()
	in.front.ServeHTTP(reply, served)
	return reply.Result(), nil
}

// tab is a browser without scripts.
type tab struct {
	t      testing.TB
	client http.Client
}

// tab returns a browser that has not signed in.
func (in *installation) tab() *tab {
	jar, err := cookiejar.New(nil)
	require.NoError(in.T, err)
	return &tab{t: in.T, client: http.Client{Transport: in, Jar: jar}}
}

// tabOf creates a token, and returns a browser that has signed in with it.
func (in *installation) tabOf(grant api.Grant) *tab {
	token, err := in.keyring.Create(grant)
	require.NoError(in.T, err)
	b := in.tab()
	b.open("/ui/sign-in").submit("token", token.Secret)
	return b
}

const origin = "http://localhost"

func (b *tab) open(path string) view { return b.read(b.client.Get(origin + path)) }

func (b *tab) read(response *http.Response, err error) view {
	require.NoError(b.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	_, content, found := strings.Cut(string(body), "<main")
	require.True(b.t, found, string(body))
	return view{tab: b, html: "<main" + content}
}

// view is a page, or a part of one.
type view struct {
	*tab
	html string
}

var (
	signPattern   = regexp.MustCompile(`<span aria-hidden="true">.</span>`)
	tagPattern    = regexp.MustCompile(`<[^>]*>`)
	buttonPattern = regexp.MustCompile(`<a class="button" href="([^"]*)"[^>]*>([^<]*)</a>`)
	inputPattern  = regexp.MustCompile(`<input [^>]*name="(\w+)" value="([^"]*)"`)
	formPattern   = regexp.MustCompile(`method="post" action="([^"]*)"`)
)

// text is what a person reads.
func (v view) text() string {
	plain := tagPattern.ReplaceAllString(signPattern.ReplaceAllString(v.html, ""), "")
	return strings.Join(strings.Fields(html.UnescapeString(plain)), " ")
}

// part returns the page from the first start to the next end.
func (v view) part(start, end string) view {
	v.t.Helper()
	_, rest, found := strings.Cut(v.html, start)
	require.True(v.t, found, "there is no %s in: %s", start, v.text())
	inner, _, _ := strings.Cut(rest, end)
	return view{tab: v.tab, html: start + inner}
}

func (v view) row(service string) view { return v.part(`<tr data-service="`+service+`">`, "</tr>") }
func (v view) attention() view         { return v.part(`<section id="attention"`, "</section>") }
func (v view) heading() string         { return v.part("<h1>", "</h1>").text() }

func (v view) buttons() []string {
	var labels []string
	for _, button := range buttonPattern.FindAllStringSubmatch(v.html, -1) {
		labels = append(labels, button[2])
	}
	return labels
}

func (v view) press(label string) view {
	v.t.Helper()
	for _, button := range buttonPattern.FindAllStringSubmatch(v.html, -1) {
		if button[2] == label {
			return v.open(html.UnescapeString(button[1]))
		}
	}
	require.FailNow(v.t, "there is no such button", "%s in: %s", label, v.text())
	return view{}
}

func (v view) fields() url.Values {
	fields := url.Values{}
	for _, input := range inputPattern.FindAllStringSubmatch(v.html, -1) {
		fields.Set(input[1], html.UnescapeString(input[2]))
	}
	return fields
}

// submit sends the page's form, with further names and values in turn.
func (v view) submit(typed ...string) view {
	v.t.Helper()
	fields := v.fields()
	for i := 0; i < len(typed); i += 2 {
		fields.Set(typed[i], typed[i+1])
	}
	action := formPattern.FindStringSubmatch(v.html)
	require.NotNil(v.t, action, v.text())
	return v.read(v.client.PostForm(origin+action[1], fields))
}
