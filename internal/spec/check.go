package spec

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	maxChecks      = 10
	maxQueryLength = 4096
)

// ServiceGuard is a guard as the config has it. A call can change its limits, but none of its checks.
type ServiceGuard struct {
	Guard
	Checks []GuardCheck `json:"checks,omitempty" doc:"Your own checks: a Prometheus query with a limit, or a URL that must answer 2xx. Only in the config: a call cannot name them."`
}

// GuardCheck is a question of the team's own about a new backend.
type GuardCheck struct {
	Name       string     `json:"name"`
	Prometheus string     `json:"prometheus,omitempty" doc:"The URL of a Prometheus server."`
	Query      string     `json:"query,omitempty" doc:"PromQL, in which {service}, {backend} and {window} are filled in."`
	Max        *Threshold `json:"max,omitempty" doc:"The highest value that passes."`
	Min        *Threshold `json:"min,omitempty" doc:"The lowest value that passes."`
	URL        string     `json:"url,omitempty" doc:"In place of a query: a URL that must answer 2xx. {service} and {backend} are filled in."`
	Interval   Duration   `json:"interval,omitempty" doc:"How often it runs. Default: 5s."`
}

// Threshold is a limit on the value of a query.
type Threshold float64

// parseThreshold reads a number like "0.05", "-3" or "5%".
func parseThreshold(text string) (Threshold, error) {
	digits, percent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, fmt.Errorf("%.100q is not a number, like 250, 0.05 or 5%%", text)
	}
	if percent {
		value /= 100
	}
	return Threshold(value), nil
}

// Checks returns the checks of a service's guard.
func (s Service) Checks() []GuardCheck {
	if s.Guard == nil {
		return nil
	}
	return s.Guard.Checks
}

// For returns the check with its placeholders filled in. The window is how far back a query may look.
// A name has no quote and no backslash, so it cannot leave a string of PromQL.
func (c GuardCheck) For(service, backend string, window time.Duration) GuardCheck {
	seconds := fmt.Sprintf("%ds", max(1, int(window.Seconds())))
	c.Query = strings.NewReplacer("{service}", service, "{backend}", backend, "{window}", seconds).Replace(c.Query)
	c.URL = strings.NewReplacer("{service}", url.QueryEscape(service), "{backend}", url.QueryEscape(backend)).Replace(c.URL)
	return c
}

func (g *ServiceGuard) normalize() {
	g.Guard = g.Or(DefaultGuard)
	for i := range g.Checks {
		g.Checks[i].Query = strings.TrimSpace(g.Checks[i].Query)
		g.Checks[i].Interval = cmp.Or(g.Checks[i].Interval, Duration(5*time.Second))
	}
}

func (v *validator) checks(field string, checks []GuardCheck) {
	if len(checks) > maxChecks {
		v.Addf(field, "the limit is %d checks", maxChecks)
		return
	}
	for i, check := range checks {
		at := item(field, i)
		v.uniqueName(at+".name", "check in "+field, check.Name)
		if check.Interval < Duration(time.Second) || check.Interval > Duration(10*time.Minute) {
			v.Addf(at+".interval", "must be from 1s to 10m")
		}

		isQuery := check.Prometheus != "" || check.Query != "" || check.Max != nil || check.Min != nil
		switch {
		case isQuery == (check.URL != ""):
			v.Addf(at, "takes either prometheus, query and max or min; or url")
		case isQuery:
			v.query(at, check)
		default:
			v.checkURL(at+".url", check.For("service", "backend", 0).URL)
		}
	}
}

func (v *validator) query(field string, check GuardCheck) {
	v.checkURL(field+".prometheus", check.Prometheus)
	if check.Query == "" || len(check.Query) > maxQueryLength {
		v.Addf(field+".query", "is required, and has at most %d bytes", maxQueryLength)
	}

	switch {
	case check.Max == nil && check.Min == nil:
		v.Addf(field, "needs max or min")
	case check.Max != nil && check.Min != nil && *check.Min > *check.Max:
		v.Addf(field+".min", "is over max, so no value could pass")
	}
}

// checkURL does not quote the URL, which may hold a password.
func (v *validator) checkURL(field, text string) {
	u, err := url.Parse(text)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		v.Addf(field, "must be an http or https URL")
	case strings.ContainsAny(text, "{}"):
		v.Addf(field, "has a placeholder that is not filled in; a check's url takes {service} and {backend}")
	}
}
