package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// Latest names the newest release or rollout, wherever a method takes a version or an id.
const Latest = "latest"

// Verb is a way to steer a rollout.
type Verb string

// The verbs.
const (
	Pause   Verb = "pause"
	Resume  Verb = "resume"
	Promote Verb = "promote"
	Abort   Verb = "abort"
)

// Switch sends a service's traffic to one backend.
func (c *Client) Switch(ctx context.Context, p api.Switch) (release.Release, error) {
	return call[release.Release](ctx, c, post("/switch", p).withKey(p.IdempotencyKey))
}

// Rollback undoes a service's last traffic change, or one release.
func (c *Client) Rollback(ctx context.Context, p api.Rollback) (release.Release, error) {
	return call[release.Release](ctx, c, post("/rollback", p).withKey(p.IdempotencyKey))
}

// Apply applies a config.
func (c *Client) Apply(ctx context.Context, p api.Apply) (release.Release, error) {
	return call[release.Release](ctx, c, put("/config", p).withFile(p.Data).withKey(p.IdempotencyKey))
}

// Diff says what applying a config would change.
func (c *Client) Diff(ctx context.Context, file api.File) (api.ConfigDiff, error) {
	return call[api.ConfigDiff](ctx, c, post("/config/diff", file).withFile(file.Data))
}

// Route says what the proxies would do with a request.
func (c *Client) Route(ctx context.Context, p api.Route) (api.Routing, error) {
	return call[api.Routing](ctx, c, get("/route", p))
}

// Config returns the config in force.
func (c *Client) Config(ctx context.Context) (spec.Config, error) {
	return call[spec.Config](ctx, c, get("/config", nil))
}

// Releases returns a page of the history, newest first.
func (c *Client) Releases(ctx context.Context, p api.ListReleases) (api.Releases, error) {
	return call[api.Releases](ctx, c, get("/releases", p))
}

// Release returns one release, by version or by id.
func (c *Client) Release(ctx context.Context, name string, p api.GetRelease) (release.Release, error) {
	return call[release.Release](ctx, c, get(pathOf("releases", name), p))
}

// AllRows returns each proxy's evidence for a release.
func (c *Client) AllRows(ctx context.Context, name string) ([]release.Row, error) {
	return allPages(func(p api.Page) ([]release.Row, string, error) {
		page, err := call[api.Rows](ctx, c, get(pathOf("releases", name, "nodes"), p))
		return page.Nodes, page.Next, err
	})
}

// Progress returns how the fleet converged on a release.
func (c *Client) Progress(ctx context.Context, name string) (release.Progress, error) {
	return call[release.Progress](ctx, c, get(pathOf("releases", name, "progress"), nil))
}

// ReleaseActions returns what the caller may do with a release.
func (c *Client) ReleaseActions(ctx context.Context, name string) (api.Actions, error) {
	return call[api.Actions](ctx, c, get(pathOf("releases", name, "actions"), nil))
}

// StartRollout starts to move a service's traffic step by step.
func (c *Client) StartRollout(ctx context.Context, p api.StartRollout) (rollout.Rollout, error) {
	return call[rollout.Rollout](ctx, c, post("/rollouts", p).withKey(p.IdempotencyKey))
}

// SteerRollout pauses, resumes, promotes or aborts a rollout.
func (c *Client) SteerRollout(ctx context.Context, id string, verb Verb, p api.SteerRollout) (rollout.Rollout, error) {
	return call[rollout.Rollout](ctx, c, post(pathOf("rollouts", id, string(verb)), p))
}

// Rollouts returns a page of the rollouts, newest first.
func (c *Client) Rollouts(ctx context.Context, p api.ListRollouts) (api.Rollouts, error) {
	return call[api.Rollouts](ctx, c, get("/rollouts", p))
}

// Rollout returns one rollout.
func (c *Client) Rollout(ctx context.Context, id string, p api.GetRollout) (rollout.Rollout, error) {
	return call[rollout.Rollout](ctx, c, get(pathOf("rollouts", id), p))
}

// Series returns a rollout's weight and metrics over time.
func (c *Client) Series(ctx context.Context, id string) (rollout.Series, error) {
	return call[rollout.Series](ctx, c, get(pathOf("rollouts", id, "series"), nil))
}

// Service returns one service. An empty name means the only service, or the default service.
// It does not have the way back checked anew.
func (c *Client) Service(ctx context.Context, name string) (api.Service, error) {
	return call[api.Service](ctx, c, get("/service", api.GetService{Service: name, SkipCheck: true}))
}

// Traffic measures what each backend of a service serves.
func (c *Client) Traffic(ctx context.Context, service string, p api.MeasureTraffic) (api.Traffic, error) {
	return call[api.Traffic](ctx, c, get(pathOf("services", service, "traffic"), p))
}

// AllEndpoints returns a service's instances.
func (c *Client) AllEndpoints(ctx context.Context, service string) ([]api.Endpoint, error) {
	return allPages(func(p api.Page) ([]api.Endpoint, string, error) {
		page, err := call[api.Endpoints](ctx, c, get(pathOf("services", service, "endpoints"), p))
		return page.Endpoints, page.Next, err
	})
}

// AwaitInstance waits until an address is [api.Serving] or [api.Retired], through restarts of the server.
func (c *Client) AwaitInstance(ctx context.Context, address, until string, timeout time.Duration) (api.Done, error) {
	return callUntil[api.Done](ctx, c, timeout, func(wait *spec.Duration) request {
		return get(pathOf("instances", address), api.AwaitInstance{Until: until, Timeout: wait})
	})
}

// Register registers an instance, or sends its heartbeat.
func (c *Client) Register(ctx context.Context, registry, instance string, p api.Register) (api.Registered, error) {
	return call[api.Registered](ctx, c, put(pathOf("registry", registry, instance), p))
}

// Deregister removes an instance, and does not wait for the proxies.
func (c *Client) Deregister(ctx context.Context, registry, instance string) (api.Registered, error) {
	return c.deregister(ctx, registry, instance, "", 0)
}

// DeregisterAndWait removes an instance and waits until every proxy has ACKed that, through restarts of the server.
func (c *Client) DeregisterAndWait(ctx context.Context, registry, instance string, timeout time.Duration) (api.Registered, error) {
	return c.deregister(ctx, registry, instance, "acked", timeout)
}

func (c *Client) deregister(ctx context.Context, registry, instance, stage string, timeout time.Duration) (api.Registered, error) {
	return callUntil[api.Registered](ctx, c, timeout, func(wait *spec.Duration) request {
		return del(pathOf("registry", registry, instance), api.AwaitAck{Wait: stage, Timeout: wait})
	})
}

// Nodes returns a page of the roster.
func (c *Client) Nodes(ctx context.Context, p api.ListNodes) (api.Nodes, error) {
	return call[api.Nodes](ctx, c, get("/nodes", p))
}

// AllNodes returns the whole roster.
func (c *Client) AllNodes(ctx context.Context) (all api.Nodes, err error) {
	all.Nodes, err = allPages(func(p api.Page) ([]release.Node, string, error) {
		page, err := call[api.Nodes](ctx, c, get("/nodes", p))
		all.Strays = page.Strays
		return page.Nodes, page.Next, err
	})
	return all, err
}

// Node returns one proxy.
func (c *Client) Node(ctx context.Context, id string) (release.Node, error) {
	return call[release.Node](ctx, c, get(pathOf("nodes", id), nil))
}

// NodeDiff compares the desired state with a proxy's admin.
func (c *Client) NodeDiff(ctx context.Context, id string) (api.NodeDiff, error) {
	return call[api.NodeDiff](ctx, c, get(pathOf("nodes", id, "diff"), nil))
}

// ForgetNode takes a lost proxy off the roster.
func (c *Client) ForgetNode(ctx context.Context, id string) (api.Done, error) {
	return call[api.Done](ctx, c, del(pathOf("nodes", id), nil))
}

// RetireNode says that a proxy is being stopped for good.
func (c *Client) RetireNode(ctx context.Context, id string) (api.Done, error) {
	return call[api.Done](ctx, c, post(pathOf("nodes", id, "retire"), nil))
}

// Status returns the installation at a glance.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return call[api.Status](ctx, c, get("/status", nil))
}

// Checkup checks the installation from end to end.
func (c *Client) Checkup(ctx context.Context) (api.Checkup, error) {
	return call[api.Checkup](ctx, c, get("/checkup", nil))
}

// Replicas returns the servers, as the answering server knows them.
func (c *Client) Replicas(ctx context.Context) (api.Replicas, error) {
	return call[api.Replicas](ctx, c, get("/replicas", nil))
}

// Freeze makes the server refuse releases.
func (c *Client) Freeze(ctx context.Context, p api.Reason) (api.FreezeState, error) {
	return call[api.FreezeState](ctx, c, post("/freeze", p))
}

// Unfreeze allows releases again.
func (c *Client) Unfreeze(ctx context.Context) (api.FreezeState, error) {
	return call[api.FreezeState](ctx, c, post("/unfreeze", nil))
}

// Backup downloads a backup. Only ctx limits how long that takes.
func (c *Client) Backup(ctx context.Context) ([]byte, error) {
	return c.send(ctx, get("/backup", nil))
}

// Caller returns what the client's token allows.
func (c *Client) Caller(ctx context.Context) (api.Grant, error) {
	return call[api.Grant](ctx, c, get("/caller", nil))
}

// AllTokens returns every token, without its secret.
func (c *Client) AllTokens(ctx context.Context) ([]api.Token, error) {
	return allPages(func(p api.Page) ([]api.Token, string, error) {
		page, err := call[api.Tokens](ctx, c, get("/tokens", p))
		return page.Tokens, page.Next, err
	})
}

// CreateToken makes a token. Only this reply has its secret.
func (c *Client) CreateToken(ctx context.Context, grant api.Grant) (api.Token, error) {
	return call[api.Token](ctx, c, post("/tokens", grant))
}

// RevokeToken ends a token.
func (c *Client) RevokeToken(ctx context.Context, name string) (api.Token, error) {
	return call[api.Token](ctx, c, del(pathOf("tokens", name), nil))
}

// EventsRequest turns a request that a server has received into a request for the event stream, for a handler of the API.
func EventsRequest(received *http.Request, token string) *http.Request {
	r := received.Clone(received.Context())
	r.URL = &url.URL{Path: "/events"}
	r.Header.Set("Authorization", "Bearer "+token)
	return r
}

// allPages reads a whole list. fetch returns the items of one page, and the page's next.
func allPages[T any](fetch func(api.Page) ([]T, string, error)) ([]T, error) {
	all := []T{}
	page := api.Page{Limit: api.MaxLimit}
	for {
		items, next, err := fetch(page)
		all = append(all, items...)
		if err != nil || next == "" {
			return all, err
		}
		page.Next = next
	}
}
