package spec

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Redirect answers with another URL. Each part that it does not name is the request's own.
type Redirect struct {
	Scheme string `json:"scheme,omitempty" enum:"http,https"`
	Host   string `json:"host,omitempty"`
	Port   int    `json:"port,omitempty" maximum:"65535" doc:"Default: the one that the client named, unless the scheme changes."`
	Path   string `json:"path,omitempty" doc:"Replaces the whole path. With a ? or a #, it replaces the query too."`
	Prefix string `json:"prefix,omitempty" doc:"Replaces the matched prefix."`
	Status int    `json:"status,omitempty" doc:"301, 302, 303, 307 or 308. Default: 302."`
	Switch
}

var (
	redirectStatuses = []int{
		http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
	}
	// A browser reads a backslash as a slash.
	targetPattern = regexp.MustCompile(`^/[^\\[:^graph:]]*$`)
)

func (r *Redirect) normalize() {
	if r == nil || r.Off {
		return
	}
	r.Scheme = strings.ToLower(r.Scheme)
	r.Host = strings.ToLower(r.Host)
	r.Prefix = normalPrefix(r.Prefix)
	r.Status = cmp.Or(r.Status, http.StatusFound)
}

// ChangesOrigin reports whether the redirect names a scheme, a host or a port.
func (r *Redirect) ChangesOrigin() bool { return r.Scheme != "" || r.Host != "" || r.Port != 0 }

func (v *validator) redirect(field string, r *Redirect) {
	if r == nil {
		return
	}
	if !r.ChangesOrigin() && r.Path == "" && r.Prefix == "" {
		v.Addf(field, "needs scheme, host, port, path or prefix, or it would lead back to itself")
	}
	if r.Scheme != "" && r.Scheme != "http" && r.Scheme != "https" {
		v.Addf(field+".scheme", "%q is not http or https", r.Scheme)
	}
	if r.Host != "" && !isURLHost(r.Host) {
		v.Addf(field+".host", "%q is not a host, like www.example.com; scheme, port and path are keys of their own", r.Host)
	}
	if r.Port > math.MaxUint16 {
		v.Addf(field+".port", "must be at most %d", math.MaxUint16)
	}
	if !slices.Contains(redirectStatuses, r.Status) {
		v.Addf(field+".status", "must be 301, 302, 303, 307 or 308")
	}

	v.newPath(field+".prefix", r.Prefix)
	switch {
	case r.Path == "":
	case r.Prefix != "":
		v.Addf(field, "takes only one of path and prefix")
	case len(r.Path) > maxPathLength:
		v.Addf(field+".path", "is longer than the limit of %d bytes", maxPathLength)
	case !targetPattern.MatchString(r.Path):
		v.Addf(field+".path", `%q must start with / and be written as in a URL, with no spaces or \`, r.Path)
	}
}
