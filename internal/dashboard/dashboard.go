// Package dashboard is the pages under /ui/. It is a user of the API like any other: it calls the API
// within the process, with the viewer's token, and so can do no more than the viewer may.
package dashboard

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
)

// Root is where the dashboard is.
const Root = "/ui/"

const (
	contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
	maxFormSize = 64 << 10
)

//go:embed pages/*.html static
var files embed.FS

type dashboard struct {
	api       http.Handler
	templates map[string]*template.Template // By page.
}

// New returns the pages over a handler of the API. Its caller must refuse cross-origin writes.
func New(apiHandler http.Handler) http.Handler {
	d := &dashboard{api: apiHandler, templates: parseTemplates()}

	mux := http.NewServeMux()
	mux.Handle("GET /ui/{$}", d.serve(overviewPage))
	mux.Handle("GET /ui/releases", d.serve(releasesPage))
	mux.Handle("GET /ui/releases/{name}", d.serve(releasePage))
	mux.Handle("GET /ui/rollouts", d.serve(rolloutsPage))
	mux.Handle("GET /ui/rollouts/new", d.serve(startRolloutPage))
	mux.Handle("POST /ui/rollouts/new", d.serve(submitRollout))
	mux.Handle("GET /ui/rollouts/{name}", d.serve(rolloutPage))
	mux.Handle("GET /ui/service", d.serve(servicePage))
	mux.Handle("GET /ui/proxies", d.serve(proxiesPage))
	mux.Handle("GET /ui/proxy", d.serve(proxyPage))
	mux.Handle("GET /ui/confirm/{action}", d.serve(confirmPage))
	mux.Handle("POST /ui/confirm/{action}", d.serve(submitConfirmation))
	mux.Handle("/ui/", d.serve(notFoundPage))
	mux.Handle("GET /ui/static/", http.StripPrefix(Root, http.FileServerFS(files)))
	mux.HandleFunc("GET /ui/events", d.events)
	mux.HandleFunc("GET /ui/sign-in", d.signIn)
	mux.HandleFunc("POST /ui/sign-in", d.signIn)
	mux.HandleFunc("POST /ui/sign-out", signOut)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
		mux.ServeHTTP(w, r)
	})
}

// parseTemplates returns each page's template, by name. The files whose names start with _ are shared by all pages.
func parseTemplates() map[string]*template.Template {
	templates := map[string]*template.Template{}
	pages, _ := fs.Glob(files, "pages/[^_]*.html") // Only a bad pattern fails.
	for _, file := range pages {
		name := strings.TrimSuffix(path.Base(file), ".html")
		templates[name] = template.Must(template.New("").Funcs(functions).ParseFS(files, "pages/_*.html", file))
	}
	return templates
}

// visit is one request for a page.
type visit struct {
	*http.Request
	client *client.Client
}

// page is what to show, or where to go instead.
type page struct {
	Template string
	Title    string
	Section  string // The entry of the menu that it belongs to.
	Live     bool   // It follows the events.
	Data     any
	Redirect string

	Viewer   api.Grant
	SignedIn bool
	Stale    bool
	Now      time.Time
}

func (d *dashboard) serve(load func(visit) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		transport := &inProcessTransport{api: d.api}
		v := visit{Request: r, client: client.NewWithTransport(transport, tokenOf(r))}

		var p page
		viewer, err := v.client.Caller(r.Context())
		if err == nil {
			p, err = load(v)
		}

		status := http.StatusOK
		if err != nil {
			problem := problemOf(err)
			if problem.Code == api.Unauthorized {
				redirectUnauthorized(w, r)
				return
			}
			status = problem.Status
			p = page{Template: "problem", Title: problem.Title, Data: problem, Live: r.Method == http.MethodGet}
		}
		if p.Redirect != "" {
			http.Redirect(w, r, p.Redirect, http.StatusSeeOther)
			return
		}

		p.Viewer = viewer
		p.SignedIn = tokenOf(r) != ""
		p.Stale = transport.stale
		d.render(w, status, p)
	}
}

func notFoundPage(visit) (page, error) {
	return page{}, api.NotFound.Errorf("there is no such page")
}

func problemOf(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	return api.Internal.Errorf("%v", err)
}

func (d *dashboard) render(w http.ResponseWriter, status int, p page) {
	var html bytes.Buffer
	p.Now = time.Now()
	if err := d.templates[p.Template].ExecuteTemplate(&html, "layout", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // The browser has gone.
}
