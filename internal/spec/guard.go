package spec

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Guard says when a new backend is bad enough to be rolled back.
type Guard struct {
	MaxErrorRate   float64  `json:"max_error_rate,omitempty" exclusiveMinimum:"0" exclusiveMaximum:"1" doc:"The share of requests that may fail. Default: 0.01."`
	Max4xxIncrease Increase `json:"max_4xx_increase,omitempty" exclusiveMinimum:"0" maximum:"1" doc:"How far the share of 4xx may be over the old backend's; 1 is off. Default: 0.05 in edition 2, or else off."`
	MaxP99         Duration `json:"max_p99,omitempty" doc:"The time that 99% of requests must finish in. Default: none."`
	MinRequests    int      `json:"min_requests,omitempty" doc:"How many requests a step must see to pass. Default: 100."`
	HangAfter      Duration `json:"hang_after,omitempty" doc:"When a request with no response headers counts as failed. Default: 10s."`
	Watch          Duration `json:"watch,omitempty" doc:"How long a plain switch is watched. Default: 1m."`
}

// DefaultGuard has the value of each key that is left out.
var DefaultGuard = Guard{
	MaxErrorRate: 0.01,
	MinRequests:  100,
	HangAfter:    Duration(10 * time.Second),
	Watch:        Duration(time.Minute),
}

// GuardDefaults returns the keys that a call's guard takes if it leaves them out:
// those of the service's guard, or else those that an empty guard would get in this config.
func (c *Config) GuardDefaults(service string) Guard {
	if own := c.Services[service].Guard; own != nil {
		return own.Guard
	}

	guard := ServiceGuard{Guard: DefaultGuard}
	example := Config{Edition: c.Edition, Services: map[string]Service{service: {Guard: &guard}}}
	example.fillEditionDefaults()
	return guard.Guard
}

// Or takes each key that the guard leaves out from another guard.
func (g Guard) Or(other Guard) Guard {
	return Guard{
		MaxErrorRate:   cmp.Or(g.MaxErrorRate, other.MaxErrorRate),
		Max4xxIncrease: cmp.Or(g.Max4xxIncrease, other.Max4xxIncrease),
		MaxP99:         cmp.Or(g.MaxP99, other.MaxP99),
		MinRequests:    cmp.Or(g.MinRequests, other.MinRequests),
		HangAfter:      cmp.Or(g.HangAfter, other.HangAfter),
		Watch:          cmp.Or(g.Watch, other.Watch),
	}
}

// Fault returns a key whose value is invalid, and the reason. The key is "" if the guard is valid.
func (g Guard) Fault() (key, why string) {
	slowest := LatencyFloors[len(LatencyFloors)-1]
	switch {
	case time.Duration(g.MaxP99) > slowest:
		return "max_p99", fmt.Sprintf("must be at most %s, where the histogram ends", slowest)
	case g.HangAfter < Duration(time.Second) || g.HangAfter > Duration(time.Hour):
		return "hang_after", "must be from 1s to 1h"
	}
	return "", ""
}

// Increase is a limit on how far one share may be over another share. Zero means that it is not set.
type Increase float64

// AnyIncrease switches a limit off, since no share can rise by more.
const AnyIncrease Increase = 1

// IsLimit reports whether the limit is set, and not switched off.
func (i Increase) IsLimit() bool { return i > 0 && i < AnyIncrease }

// ParseIncrease reads a limit like "0.05", "5%" or "off".
func ParseIncrease(text string) (Increase, error) {
	switch strings.ToLower(text) {
	case "off", "false", "1", "1.0", "100%":
		return AnyIncrease, nil
	}

	rate, err := ParseRate(text)
	if err != nil {
		return 0, fmt.Errorf("%w, and it is not off", err)
	}
	return Increase(rate), nil
}

// ParseRate reads a share like "0.01" or "1%".
func ParseRate(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	rate, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		rate /= 100
	}
	if err == nil && rate > 0 && rate < 1 {
		return rate, nil
	}
	return 0, fmt.Errorf("%.100q is not a share above 0 and below 1, like 0.01 or 1%%", text)
}
