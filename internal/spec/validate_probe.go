package spec

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// probeProblems finds each verify request that would not reach its own service's live backend. The config must be valid.
func (c *Config) probeProblems() Problems {
	takers := map[string]map[string]string{} // By listener, and then by service.
	for _, l := range c.Listeners {
		takers[l.Name] = c.TakersOfProbes(l)
	}

	var problems Problems
	for _, name := range Names(c.Services) {
		service := c.Services[name]
		if service.Verify == nil {
			continue
		}
		field := "services." + name + ".verify"
		service.checkProbeIsNoPreview(field, &problems)
		service.checkRevisionHeader(field+".revision_header", &problems)

		misses := func(l Listener) bool { return service.On(l) && takers[l.Name][name] != name }
		listener, missed := c.listenerThatMisses(name, misses)
		if !missed {
			continue
		}

		const format = "on the listener %s, a probe of %s goes to %s; set a host and a path that %s takes"
		taker := "no service"
		if other := takers[listener.Name][name]; other != "" {
			taker = "the service " + other
		}
		problems.Unsoundf(field, format, listener.Name, service.describeProbe(), taker, name)
	}
	return problems
}

func (s Service) describeProbe() string {
	return strings.TrimPrefix(s.ProbeHost(), "*") + s.ProbeRequest(Listener{}).Path
}

func (s Service) checkProbeIsNoPreview(field string, problems *Problems) {
	if s.Preview == nil {
		return
	}
	const effect = "so a probe would reach the idle backend, not the live one"

	if s.Preview.Host == s.ProbeHost() {
		problems.Unsoundf(field+".host", "is the preview's host, %s", effect)
	}
	if s.IsPreview(s.Verify.Headers) {
		problems.Unsoundf(field+".headers."+s.Preview.Header, "is the preview's header, %s", effect)
	}
}

// listenerThatMisses returns a listener that some proxy's probes of the service would use, and on which they would miss the service.
// Where the config does not tell which listener the probes use, they must miss on every one.
func (c *Config) listenerThatMisses(service string, misses func(Listener) bool) (Listener, bool) {
	if !slices.ContainsFunc(c.Listeners, misses) {
		return Listener{}, false
	}
	reaches := func(l Listener) bool { return !misses(l) }

	for _, group := range append(c.Groups(), AnyGroup) {
		for _, traffic := range c.Proxies.distinctTrafficURLs() {
			candidates := c.probeListeners(service, group, traffic)
			if len(candidates) > 0 && !slices.ContainsFunc(candidates, reaches) {
				return candidates[0], true
			}
		}
	}
	return Listener{}, false
}

// probeListeners returns the listeners that a probe through a traffic URL may arrive on. With a mapped port or no URL, that is any.
func (c *Config) probeListeners(service, group, traffic string) []Listener {
	serving := slices.DeleteFunc(c.ListenersOf(group), func(l Listener) bool { return !c.Services[service].On(l) })

	origin, _ := c.ProbeOrigin(service, group, traffic)
	for _, l := range serving {
		if portOf(origin) == strconv.Itoa(int(l.Port())) {
			return []Listener{l}
		}
	}
	return serving
}

// distinctTrafficURLs returns one traffic URL for each port that is in use. It returns "" alone if there is no URL.
func (p Proxies) distinctTrafficURLs() []string {
	const anyPeer = "127.0.0.1"
	byPort := map[string]string{}
	for _, node := range append(Names(p.Nodes), "") {
		if traffic := p.Of(node, anyPeer).Traffic; traffic != "" {
			byPort[portOf(traffic)] = traffic
		}
	}
	if len(byPort) == 0 {
		return []string{""}
	}

	var urls []string
	for _, port := range Names(byPort) {
		urls = append(urls, byPort[port])
	}
	return urls
}

func portOf(origin string) string {
	u, err := url.Parse(origin)
	if err != nil {
		return ""
	}
	return u.Port()
}
