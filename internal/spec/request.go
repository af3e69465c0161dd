package spec

import (
	"net/url"
	"regexp"
	"strings"
)

// Request is what Envoy matches rules against.
type Request struct {
	Method  string
	Host    string            // In lower case, with no port.
	Path    string            // Normalised, with no query.
	Query   map[string]string // The first value of each parameter, as written.
	Headers map[string]string // By name in lower case. Repeated headers are joined by commas.

	rawQuery string
}

// Target returns the path with its query.
func (r Request) Target() string {
	if r.rawQuery == "" {
		return r.Path
	}
	return r.Path + "?" + r.rawQuery
}

// NewRequest returns a request as a listener sees it. The target is a path with its query.
func NewRequest(l Listener, method, host, target string, headers map[string]string) Request {
	path, query, _ := strings.Cut(target, "?")
	request := Request{Method: method, Host: strings.ToLower(host), Path: normalPath(path), Query: map[string]string{}, Headers: headers}
	request.rawQuery = query
	if l.IsEdge() {
		request.Host = strings.TrimSuffix(request.Host, ".")
		request.Path = mergeSlashes(request.Path)
	}

	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if _, seen := request.Query[name]; !seen {
			request.Query[name] = value
		}
	}
	return request
}

var (
	repeatedSlashes = regexp.MustCompile(`//+`)
	escapedByte     = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	unreserved      = regexp.MustCompile(`^[A-Za-z0-9._~-]$`)
	dotParameters   = regexp.MustCompile(`(/\.\.?);[^/]*`)
	needsEscape     = regexp.MustCompile("[\"<>^`{|}]|[^[:ascii:]]")
)

// mergeSlashes does what Envoy's merge_slashes does, which leaves two of a path that has only slashes.
func mergeSlashes(path string) string {
	merged := repeatedSlashes.ReplaceAllString(path, "/")
	if merged == "/" && path != "/" {
		return "//"
	}
	return merged
}

// normalPath does what Envoy's normalize_path does: it decodes the characters that need no escape and escapes those that do,
// reads a backslash as a slash, and resolves the segments "." and "..". Envoy 1.40 resolves "..;x" too, and 1.36 does not.
func normalPath(path string) string {
	path = dotParameters.ReplaceAllString(path, "$1")
	path = needsEscape.ReplaceAllStringFunc(path, url.QueryEscape)
	path = escapedByte.ReplaceAllStringFunc(path, func(escaped string) string {
		if char, _ := url.PathUnescape(escaped); unreserved.MatchString(char) {
			return char
		}
		return escaped
	})

	var kept []string
	segments := strings.Split(strings.ReplaceAll(path, `\`, "/"), "/")[1:]
	for i, segment := range segments {
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}
