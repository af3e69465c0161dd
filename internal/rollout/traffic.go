package rollout

import (
	"fmt"
	"strings"

	"example.com/controlplane/internal/spec"
)

// Locate returns the rollout with its account of where the traffic is.
// It takes the traffic that the rollout's newest release has published, and how that release stands.
func (r Rollout) Locate(traffic spec.Traffic, proof Proof, gap string) Rollout {
	r.Shares = &Shares{Release: r.Release(), Proven: proof == Proven, Waves: r.waveShares(traffic)}
	if proof == Proven {
		r.Traffic = DescribeTraffic(traffic)
		return r
	}

	backend, share, rest := sharesOf(traffic)
	doubt := "some proxies may still split the traffic as before"
	switch {
	case traffic.Undid != 0 && r.InShadow() && r.Step == 1:
		doubt = "some proxies may still send copies to " + r.Backend
	case traffic.HasOnlyCopies(r.Backend):
		doubt = "some proxies may send no copies yet"
	case traffic.Undid != 0:
		doubt = "some proxies may still send requests to " + r.Backend
	case traffic.Split == nil:
		doubt = "some proxies may still send requests to " + r.From
	}
	r.Traffic = fmt.Sprintf("%s gives %s %s%s, but is not proven: %s", r.Release(), backend, share, rest, doubt)

	if r.Phase == RollingBack && gap != "" { // In the other phases, the reason has the gap.
		r.Traffic += ". " + strings.TrimSuffix(gap, ".")
	}
	return r
}

// Overtaken returns a rollout that has ended because a release that is not its own has moved the traffic.
func (r Rollout) Overtaken(version string, traffic spec.Traffic) Rollout {
	if r.Phase != RolledBack {
		r.Weight = traffic.In(r.Wave)[r.Backend]
	}
	r.Shares = &Shares{Release: version, Overtaken: true, Waves: r.waveShares(traffic)}

	backend, share, rest := sharesOf(traffic)
	r.Traffic = fmt.Sprintf("%s then gave %s %s%s; that release says whether the proxies followed", version, backend, share, rest)
	return r
}

// DescribeTraffic says in words which backends have a service's traffic.
func DescribeTraffic(traffic spec.Traffic) string {
	backend, share, rest := sharesOf(traffic)
	return backend + " has " + share + rest
}

// sharesOf returns the canary or else the live backend, its share in words, and a clause about the rest of the traffic.
func sharesOf(traffic spec.Traffic) (backend, share, rest string) {
	live := traffic.Weights.Live()
	split := traffic.Split
	if split == nil || traffic.HasOnlyCopies(split.Backend) {
		return live, "all the traffic", describeCopies(traffic)
	}

	var shares []string
	for _, group := range traffic.Groups() {
		if split.Groups[group] == 0 {
			continue
		}
		format := "%d%% in %s"
		if len(shares) == 0 {
			format = "%d%% of the traffic in %s"
		}
		shares = append(shares, fmt.Sprintf(format, split.Groups[group], group))
	}
	switch {
	case len(shares) == 0:
		shares = append(shares, fmt.Sprintf("%d%% of the traffic", split.Weight))
	case split.Weight > 0:
		shares = append(shares, fmt.Sprintf("%d%% in the other groups", split.Weight))
	}
	return split.Backend, strings.Join(shares, " and "), ", and " + live + " the rest" + describeCopies(traffic)
}

// Explain returns the reason for the rollout's phase, and where the traffic is.
func (r Rollout) Explain() string {
	if r.Traffic == "" {
		return r.Reason
	}
	return strings.TrimSuffix(r.Reason, ".") + ". Traffic: " + r.Traffic
}
