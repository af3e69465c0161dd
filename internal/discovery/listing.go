package discovery

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/spec"
)

// maxWeight keeps the sum of a pool's weights within what Envoy takes.
const maxWeight = 65535

// listing is a source's last good answer.
type listing struct {
	instances []Instance // In order of address.
	known     bool       // There has been an answer.

	// These are set while the source fails, or its latest answer is suspect.
	staleSince time.Time
	cause      string

	// These are set while the latest answer is suspect. See [listing.update].
	suspectSince time.Time
	suspect      []Instance
}

func staticListing(addresses []string) listing {
	instances := make([]Instance, len(addresses))
	for i, address := range addresses {
		instances[i] = Instance{Address: address, Weight: 1}
	}
	return listing{instances: slices.SortedFunc(slices.Values(instances), byAddress), known: true}
}

func (l *listing) stale() bool { return !l.staleSince.IsZero() }

// update takes a source's answer or error, and reports whether the listing changed.
//
// An answer that is suddenly empty is suspect, and the old instances stay for the grace period. A later answer
// with only some of the old instances is suspect too: a registry looks like that while it fills up after a restart.
func (l *listing) update(instances []Instance, err error) bool {
	before := *l
	if err == nil {
		instances, err = normalize(instances)
	}

	emptied := len(instances) == 0 && len(l.instances) > 0
	refilling := l.stale() && l.suspect != nil && isProperSubset(instances, l.instances)
	switch {
	case err != nil:
		l.staleSince = cmp.Or(l.staleSince, time.Now())
		l.cause = err.Error()
		l.suspectSince = time.Time{} // The grace period runs only while the source answers.
	case emptied || refilling:
		l.staleSince = cmp.Or(l.staleSince, time.Now())
		l.cause = fmt.Sprintf("the source suddenly lists %d of its %d instances, which is doubted for a while", len(instances), len(l.instances))
		l.suspectSince = cmp.Or(l.suspectSince, time.Now())
		l.suspect = instances
	default:
		*l = listing{instances: instances, known: true}
	}
	return !reflect.DeepEqual(before, *l)
}

// acceptSuspect accepts a suspect answer once it has lasted for the grace period, and reports whether it did so.
func (l *listing) acceptSuspect(now time.Time, gracePeriod time.Duration) bool {
	if l.suspectSince.IsZero() || now.Sub(l.suspectSince) < gracePeriod {
		return false
	}
	*l = listing{instances: l.suspect, known: true}
	return true
}

func byAddress(a, b Instance) int { return strings.Compare(a.Address, b.Address) }

func isProperSubset(part, whole []Instance) bool {
	return len(part) < len(whole) && !slices.ContainsFunc(part, func(i Instance) bool {
		_, found := slices.BinarySearchFunc(whole, i, byAddress)
		return !found
	})
}

// normalize sorts an answer, and keeps one instance for each address. It leaves out an invalid
// address, because a single one would make Envoy reject the endpoints of every service.
func normalize(instances []Instance) ([]Instance, error) {
	if len(instances) > spec.MaxInstances {
		return nil, fmt.Errorf("the source lists %d instances, and the limit is %d", len(instances), spec.MaxInstances)
	}

	usable := make([]Instance, 0, len(instances))
	var lastErr error
	for _, i := range instances {
		address, err := ParseAddress(i.Address)
		if err != nil {
			lastErr = err
			continue
		}
		i.Address = address
		i.Weight = min(max(i.Weight, 1), maxWeight)
		usable = append(usable, i)
	}
	if len(usable) == 0 && lastErr != nil {
		return nil, fmt.Errorf("the source lists nothing usable: %w", lastErr)
	}

	// Among the instances with the same address, a ready one with the best priority comes first, and is kept.
	slices.SortFunc(usable, func(a, b Instance) int {
		return cmp.Or(byAddress(a, b), strings.Compare(a.Unready, b.Unready), cmp.Compare(a.Priority, b.Priority), strings.Compare(a.ID, b.ID))
	})
	return slices.CompactFunc(usable, func(a, b Instance) bool { return a.Address == b.Address }), nil
}

// ParseAddress checks an instance's IP:port, and returns its canonical form.
func ParseAddress(text string) (string, error) {
	address, err := netip.ParseAddrPort(text)
	ip := address.Addr().Unmap()
	if err != nil || address.Port() == 0 || ip.Zone() != "" || ip.IsUnspecified() || ip.IsMulticast() {
		return "", fmt.Errorf("%.100q is not an IP address and port that a proxy can connect to, like 10.0.0.5:8080", text)
	}
	return netip.AddrPortFrom(ip, address.Port()).String(), nil
}
