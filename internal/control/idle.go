package control

import (
	"fmt"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/rollout"
)

// whyNotIdle says why a service's idle backend has users, or may have, so that a deploy to it would reach them. Otherwise it returns "".
func whyNotIdle(h *head.Head, service string, anyHeld bool) string {
	idle := h.State().Idle(service)
	traffic := h.Traffic[service]
	r := h.Rollouts[service]

	switch {
	case idle == "":
		return h.WhyNotSwitchable(service)
	case anyHeld:
		return fmt.Sprintf(`some proxies are held with another store's config, which may send users to %s; "controlplane nodes" lists them`, idle)
	case traffic.Split != nil && r == nil:
		return fmt.Sprintf(`%s; "controlplane rollback" or a switch ends the split`, rollout.DescribeTraffic(traffic))
	case traffic.Split != nil:
		return fmt.Sprintf(`%s; "controlplane rollout promote" or "abort" ends the split`, rollout.DescribeTraffic(traffic))
	case r == nil:
		return ""
	case r.Phase == rollout.RollingBack && idle == r.Backend:
		return fmt.Sprintf("its rollback, %s, is not proven, so some proxies may still send requests to %s", r.Release(), idle)
	case r.Kind == rollout.Gradual && r.Phase.Underway() && idle == r.From:
		return fmt.Sprintf(`the rollout of %s is not done, so users may still be on %s or return to it; "controlplane rollout status" follows it`,
			r.Backend, idle)
	}
	return ""
}
