package admin

import "example.com/controlplane/internal/api"

// routes is the whole API. The routers, the access checks and /openapi.json all come from this table.
func routes() routeTable {
	return routeTable{leader: leaderRoutes(), local: localRoutes()}
}

func leaderRoutes() []route[*Leader] {
	return []route[*Leader]{
		post("/switch", api.Releaser, (*Leader).switchTraffic, "Send a service's traffic to one backend"),
		post("/rollback", api.Releaser, (*Leader).rollback, "Undo a service's last traffic change, or one release"),
		post("/maintenance/on", api.Releaser, (*Leader).startMaintenance, "Answer a service's users with a 503 page"),
		post("/maintenance/off", api.Releaser, (*Leader).endMaintenance, "Send a service's users to its backend again"),

		post("/rollouts", api.Releaser, (*Leader).startRollout, "Move a service's traffic step by step"),
		get("/rollouts", api.Reader, (*Leader).listRollouts, "List rollouts, newest first"),
		get("/rollouts/{rollout}", api.Reader, (*Leader).getRollout, "Read one rollout, by id or as latest"),
		get("/rollouts/{rollout}/series", api.Reader, (*Leader).getSeries, "Read a rollout's weight and figures over time"),
		get("/rollouts/{rollout}/progress", api.Reader, (*Leader).getRolloutProgress, "Read a rollout's steps, its timeline and what can be done"),
		post("/rollouts/{rollout}/pause", api.Releaser, (*Leader).pauseRollout, "Keep a rollout at its step, with its guard on"),
		post("/rollouts/{rollout}/resume", api.Releaser, (*Leader).resumeRollout, "Let a rollout go on"),
		post("/rollouts/{rollout}/promote", api.Releaser, (*Leader).promoteRollout, "Skip a rollout's remaining steps and waves"),
		post("/rollouts/{rollout}/abort", api.Releaser, (*Leader).abortRollout, "Roll a rollout back"),
		get("/services/{name}/drain", api.Reader, (*Leader).awaitDrain, "Wait until the old backend may be stopped"),
		get("/services/{name}/traffic", api.Reader, (*Leader).measureTraffic, "Measure each backend's requests, errors and latency"),

		get("/config", api.Reader, (*Leader).getConfig, "Read the config in force"),
		put("/config", api.Admin, (*Leader).applyConfig, "Apply a config"),
		post("/config/diff", api.Reader, (*Leader).diffConfig, "Say what applying a config would change"),
		get("/route", api.Reader, (*Leader).explainRoute, "Say which service, route, policies and backend a request would get"),

		get("/releases", api.Reader, (*Leader).listReleases, "List releases, newest first"),
		get("/releases/{release}", api.Reader, (*Leader).getRelease, "Read one release, by version, by id or as latest"),
		get("/releases/{release}/nodes", api.Reader, (*Leader).listRows, "List each proxy's evidence for a release"),
		get("/releases/{release}/progress", api.Reader, (*Leader).getProgress, "Read how the fleet converged, and its worst proxies"),
		get("/releases/{release}/actions", api.Reader, (*Leader).listReleaseActions, "Say whether the caller may roll a release back now"),

		get("/checkup", api.Reader, (*Leader).checkup, "Check the installation from end to end"),
		get("/status", api.Reader, (*Leader).getStatus, "Show the installation at a glance"),
		get("/services", api.Reader, (*Leader).listServices, "List the services"),
		get("/service", api.Reader, (*Leader).getService, "Read the service that a switch with this parameter would mean"),

		get("/services/{name}/details", api.Reader, (*Leader).getServiceDetails, "Read a service's routes and policies"),
		get("/services/{name}/endpoints", api.Reader, (*Leader).listEndpoints, "List a service's instances"),
		get("/instances/{address}", api.Reader, (*Leader).awaitInstance, "Wait until every proxy uses an address, or none does"),
		put("/registry/{name}/{instance}", api.Registrar, (*Leader).register, "Register an instance, or send its heartbeat"),
		del("/registry/{name}/{instance}", api.Registrar, (*Leader).deregister, "Remove an instance"),

		get("/nodes", api.Reader, (*Leader).listNodes, "List the roster"),
		get("/nodes/{id}", api.Reader, (*Leader).getNode, "Read one proxy"),
		get("/nodes/{id}/diff", api.Reader, (*Leader).diffNode, "Compare the desired state with a proxy's admin"),
		del("/nodes/{id}", api.Admin, (*Leader).forgetNode, "Forget a lost proxy"),
		post("/nodes/{id}/retire", api.Admin, (*Leader).retireNode, "Take a proxy off the roster once its stream has closed"),
		post("/nodes/adopt", api.Admin, (*Leader).adoptNodes, "Take over the proxies that have another store's config"),

		post("/acme/retry", api.Admin, (*Leader).retryCertificates, "Order each certificate whose last order failed again, now"),

		get("/notify", api.Reader, (*Leader).listReceivers, "Read how each receiver of notifications stands"),
		post("/notify/test", api.Admin, (*Leader).testReceivers, "Send a test message to the receivers"),

		post("/freeze", api.Admin, (*Leader).freeze, "Refuse releases"),
		post("/unfreeze", api.Admin, (*Leader).unfreeze, "Allow releases again"),

		get("/caller", api.Reader, (*Leader).getCaller, "Read what this call's token allows"),
		get("/tokens", api.Admin, (*Leader).listTokens, "List the tokens"),
		post("/tokens", api.Admin, (*Leader).createToken, "Create a token"),
		del("/tokens/{name}", api.Admin, (*Leader).revokeToken, "Revoke a token"),

		raw("/backup", api.Admin, (*Leader).backup, "application/gzip", "Download a backup"),
		raw("/events", api.Reader, (*Leader).streamEvents, "text/event-stream", "Follow releases, rollouts, proxies and freezes"),
	}
}

func localRoutes() []route[*Front] {
	return []route[*Front]{
		get("/replicas", api.Reader, (*Front).listReplicas, "List the servers, as this one knows them"),
		raw("/metrics", api.Reader, (*Front).metrics, "text/plain", "Read the Prometheus metrics"),
		raw("/debug/pprof/{profile}", api.Admin, (*Front).profile, "application/octet-stream", "Take a profile for go tool pprof"),
		raw("/openapi.json", anyone, (*Front).openAPI, "application/json", "Read this description"),
		raw("/config/schema.json", anyone, (*Front).configSchema, "application/schema+json", "Read the config file's JSON Schema"),
		get("/healthz", anyone, (*Front).health, "Check that the process answers"),
		get("/readyz", anyone, (*Front).ready, "Check that the state is loaded and being served"),
	}
}
