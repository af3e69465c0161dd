// Package verify asks proxies what they really do: it reads Envoy's admin and
// sends real requests. It observes, and leaves the verdict to its caller.
package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	adminTimeout = 10 * time.Second
	maxDumpSize  = 128 << 20
)

// ErrOtherAdmin means that another proxy's admin answered.
var ErrOtherAdmin = errors.New("give this proxy's own under proxies.nodes")

// admin is one connection to an Envoy's admin. Envoys can share a port, so the check
// of the node's id and the reads that follow must use the same connection.
type admin struct {
	ctx       context.Context
	transport http.RoundTripper
	origin    string

	hasStaticListeners bool
}

// withAdmin calls read if the admin at origin is the node's own.
func withAdmin(ctx context.Context, origin, node string, read func(admin) error) error {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	transport := &http.Transport{MaxConnsPerHost: 1}
	defer transport.CloseIdleConnections()
	a := admin{ctx: ctx, transport: transport, origin: origin}

	const noResource = "^$"
	identity, err := a.dump("mask=bootstrap.node.id,bootstrap.static_resources.listeners", noResource)
	if err != nil {
		return err
	}
	if len(identity) == 0 {
		return fmt.Errorf("%s does not name its node", origin)
	}
	if id := identity[0].Bootstrap.Node.ID; id != node {
		return fmt.Errorf("%s is the admin of %.256q; %w", origin, id, ErrOtherAdmin)
	}
	a.hasStaticListeners = len(identity[0].Bootstrap.StaticResources.Listeners) > 0
	return read(a)
}

func (a admin) fetch(path string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(a.ctx, http.MethodGet, a.origin+path, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return 0, nil, a.noAnswer(err)
	}
	defer response.Body.Close()

	body, err = io.ReadAll(io.LimitReader(response.Body, maxDumpSize))
	if err != nil {
		return 0, nil, a.noAnswer(err)
	}
	return response.StatusCode, body, nil
}

func (a admin) noAnswer(cause error) error {
	return fmt.Errorf("no answer from the admin at %s: %w", a.origin, cause)
}

// dump reads a part of the config dump. Envoy copies every resource before it applies the query,
// so a regex of the wanted names saves it much work. With "", it reads all names.
func (a admin) dump(query, names string) ([]entry, error) {
	path := "/config_dump?" + query
	if names != "" {
		path += "&name_regex=" + url.QueryEscape(names)
	}
	status, body, err := a.fetch(path)
	if err != nil {
		return nil, err
	}

	if status == http.StatusBadRequest && names != "" { // An Envoy's runtime may have a lower limit for the size of a regex.
		return a.dump(query, "")
	}
	if status == http.StatusNotFound && strings.Contains(query, "resource=") {
		return nil, nil // Envoy has no section for routes until a listener has asked for some.
	}

	var dump struct{ Configs []entry }
	if status != http.StatusOK || json.Unmarshal(body, &dump) != nil {
		return nil, fmt.Errorf("%s answered %d, and not with Envoy's config dump", a.origin, status)
	}
	return dump.Configs, nil
}
