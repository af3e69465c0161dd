package admin

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
)

// anyone is the role of the routes that need no token.
const anyone api.Role = ""

// authorize returns what the request's token allows, or an error if the token lacks the role.
func authorize(r *http.Request, keyring *access.Keyring, role api.Role) (api.Grant, error) {
	if role == anyone {
		return api.Grant{}, nil
	}

	caller, err := keyring.Caller(bearerToken(r))
	if err != nil {
		return api.Grant{}, err
	}
	if !caller.Has(role) {
		return api.Grant{}, api.Forbidden.Errorf("the token %s has the role %s, and this call needs %s", caller.Name, caller.Role, role)
	}
	return caller, nil
}

func bearerToken(r *http.Request) string {
	fields := strings.Fields(r.Header.Get("Authorization"))
	if len(fields) != 2 || !strings.EqualFold(fields[0], "Bearer") {
		return ""
	}
	return fields[1]
}

// checkBrowser keeps a foreign web page from reaching the API through the operator's browser.
func (f *Front) checkBrowser(r *http.Request) error {
	// The library lets reads pass, so each request is checked as if it were a write.
	asWrite := *r
	asWrite.Method = http.MethodPost
	if !opensDashboard(r) && f.crossOrigin.Check(&asWrite) != nil {
		return api.CrossSite.Errorf("a web page of another origin may not call this API")
	}

	if !f.options.Keyring.GuardsAPI() && !f.trustsHost(r.Host) {
		return api.CrossSite.Errorf(
			"a server without tokens does not answer to the name %.256q; use its IP address, or start it with --allowed-hosts", r.Host)
	}
	return nil
}

// opensDashboard reports whether a browser is following a link to the dashboard, such as a link in an alert.
// Any site may link there: the pages change nothing, and the linking site cannot read them.
func opensDashboard(r *http.Request) bool {
	isPage := r.URL.Path == "/" || isDashboardPath(r.URL.Path)
	return isPage && r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// trustsHost guards against DNS rebinding. That attack needs a public name, and a public name has a dot.
func (f *Front) trustsHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if net.ParseIP(host) != nil || !strings.Contains(host, ".") {
		return true
	}
	return slices.ContainsFunc(f.options.AllowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}
