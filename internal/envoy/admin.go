package envoy

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/snapshot"
)

const (
	adminTimeout       = 5 * time.Second
	socketsCloseWithin = 100 * time.Millisecond
)

// admin is the admin of the Envoy that this process runs.
type admin struct {
	origin  string
	process string
	client  *http.Client
	checked bool // It is known to be that Envoy's, which keeps the port for as long as it runs.
}

func newAdmin(o snapshot.Bootstrap) *admin {
	address, _ := netip.ParseAddrPort(o.Admin) // The bootstrap refuses any other.
	if address.Addr().IsUnspecified() {
		loopback := netip.IPv6Loopback()
		if address.Addr().Is4() {
			loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
		address = netip.AddrPortFrom(loopback, address.Port())
	}
	client := &http.Client{Timeout: adminTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	return &admin{origin: "http://" + address.String(), process: o.Process, client: client}
}

// call makes a request, unless another program has taken the port first. It decodes the reply, if into is not nil.
func (a *admin) call(ctx context.Context, method, path string, into any) error {
	if !a.checked {
		var info struct {
			Node struct{ Metadata map[string]any }
		}
		if err := a.send(ctx, http.MethodGet, "/server_info", &info); err != nil {
			return err
		}
		if info.Node.Metadata[snapshot.ProcessKey] != a.process {
			return fmt.Errorf("%s is the admin of another Envoy", a.origin)
		}
		a.checked = true
	}
	return a.send(ctx, method, path, into)
}

func (a *admin) send(ctx context.Context, method, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, a.origin+path, nil)
	if err != nil {
		return err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s%s answered %d", a.origin, path, response.StatusCode)
	case into == nil:
		return nil
	}
	return json.Unmarshal(body, into)
}

// stats returns the counters and gauges whose names match a regular expression.
func (a *admin) stats(ctx context.Context, pattern string) (map[string]int64, error) {
	var reply struct {
		Stats []struct {
			Name  string
			Value float64
		}
	}
	if err := a.call(ctx, http.MethodGet, "/stats?format=json&filter="+url.QueryEscape(pattern), &reply); err != nil {
		return nil, err
	}

	stats := map[string]int64{}
	for _, stat := range reply.Stats {
		stats[stat.Name] = int64(stat.Value)
	}
	return stats, nil
}

// closeListeners makes Envoy refuse new connections. On the open ones, each reply from now on tells the client to close.
func (a *admin) closeListeners(ctx context.Context) error {
	if err := a.call(ctx, http.MethodPost, "/drain_listeners", nil); err != nil {
		return err
	}
	// The sockets close a moment later. A client that connected again before that would be reset.
	loop.Sleep(ctx, socketsCloseWithin)
	return a.call(ctx, http.MethodPost, "/healthcheck/fail", nil)
}

// startup is how far an Envoy has come with its first config.
type startup struct {
	serving   bool     // Its workers take connections.
	listeners []string // The names of those that it has.
	unbound   []string // For each listener that could not have its port, why not.
}

func (a *admin) startup(ctx context.Context) (startup, error) {
	const workersStarted = "listener_manager.workers_started"
	stats, err := a.stats(ctx, "^"+workersStarted+"$")
	if err != nil {
		return startup{}, err
	}

	var dump struct {
		Configs []struct {
			Name       string
			ErrorState struct{ Details string } `json:"error_state"`
		}
	}
	if err := a.call(ctx, http.MethodGet, "/config_dump?resource=dynamic_listeners", &dump); err != nil {
		return startup{}, err
	}

	state := startup{serving: stats[workersStarted] > 0}
	for _, listener := range dump.Configs {
		switch details := listener.ErrorState.Details; {
		case details == "":
			state.listeners = append(state.listeners, listener.Name)
		case strings.Contains(details, "cannot bind"):
			state.unbound = append(state.unbound, fmt.Sprintf("the listener %s has no port: %s", listener.Name, details))
		}
	}
	return state, nil
}
