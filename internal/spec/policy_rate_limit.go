package spec

import (
	"cmp"
	"strings"
	"time"
)

// RateLimit limits the requests of each client, on each proxy.
type RateLimit struct {
	Requests uint32   `json:"requests,omitempty" doc:"How many requests a client may make in each period."`
	Per      Duration `json:"per,omitempty" doc:"The period, from 1s to 24h."`
	Burst    uint32   `json:"burst,omitempty" doc:"How many a client may make at once. Default: requests."`
	Header   string   `json:"header,omitempty" doc:"Tell clients apart by this header, not by IP. A request without it counts by IP."`
	Switch
}

const (
	minRatePeriod = Duration(time.Second)
	maxRatePeriod = Duration(24 * time.Hour)
)

// RateLimitOwner returns the field of the route or service that sets the rule's rate limit. Rules with one owner count together.
func (r *Rule) RateLimitOwner() string {
	if r.own.RateLimit != nil {
		return r.Field()
	}
	return RuleID{Service: r.Service, Route: OwnMatch}.Field()
}

func (r *RateLimit) normalize() {
	if r != nil {
		r.Burst = cmp.Or(r.Burst, r.Requests)
		r.Header = strings.ToLower(r.Header)
	}
}

func (v *validator) rateLimit(field string, r *RateLimit) {
	if r == nil || v.switchedOff(field, r, &RateLimit{Switch: r.Switch}) {
		return
	}
	if r.Requests == 0 {
		v.Addf(field+".requests", "must be at least 1, as in {requests: 10, per: 1m}; for no limit, write rate_limit: false")
	}
	if r.Per < minRatePeriod || r.Per > maxRatePeriod {
		v.Addf(field+".per", "must be from 1s to 24h, as in {requests: 10, per: 1m}")
	}
	if r.Header != "" {
		v.endToEndHeader(field+".header", r.Header)
	}
}
