package control

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// fleetLag is why some proxies may not route as the head says. It is read once for all services.
type fleetLag struct {
	anyHeld bool
	unacked []uint64 // The releases that some of their targets have not accepted.
	stray   string   // Describes a stray that may have old routes, or is empty.
}

func (s *Status) fleetLag(h *head.Head) fleetLag {
	if h.Config == nil {
		return fleetLag{}
	}
	return fleetLag{anyHeld: s.fleet.Roster.AnyHeld(h), unacked: s.tracker.Unacked(), stray: s.fleet.Strays.WhyBehind(h)}
}

// lacksMove reports whether some proxy has not accepted the weights of a service.
func (l fleetLag) lacksMove(traffic spec.Traffic) bool {
	// A repeat of the switch may have reached the proxies that the switch itself did not.
	return slices.Contains(l.unacked, traffic.MovedIn) && slices.Contains(l.unacked, traffic.JudgedIn())
}

// whyLiveIsUncertain says why some users of a service may not go where its weights say. Otherwise it returns "".
func whyLiveIsUncertain(h *head.Head, service string, lag fleetLag) string {
	traffic := h.Traffic[service]
	switch {
	case lag.anyHeld:
		return "some proxies are held with another store's config, which may send users elsewhere"
	case lag.lacksMove(traffic):
		return "some proxies have not accepted " + release.Version(traffic.JudgedIn())
	case traffic.MovedIn > 0:
		return lag.stray
	}
	return ""
}

// whyNotIdle says why a service's idle backend has users, or may have, so that a deploy to it would reach them. Otherwise it returns "".
func whyNotIdle(h *head.Head, service string, lag fleetLag) string {
	idle := h.State().Idle(service)
	traffic := h.Traffic[service]
	r := h.Rollouts[service]

	switch {
	case idle == "":
		return h.WhyNotSwitchable(service)
	case lag.anyHeld:
		return fmt.Sprintf(`some proxies are held with another store's config, which may send users to %s; "controlplane nodes" lists them`, idle)
	case traffic.HasOnlyCopies(idle):
		return fmt.Sprintf(`%s; "controlplane rollback" ends the copying`, rollout.DescribeTraffic(traffic))
	case traffic.Split != nil && r == nil:
		return fmt.Sprintf(`%s; "controlplane rollback" or a switch ends the split`, rollout.DescribeTraffic(traffic))
	case traffic.Split != nil:
		return fmt.Sprintf(`%s; "controlplane rollout promote" or "abort" ends the split`, rollout.DescribeTraffic(traffic))
	case r != nil && r.Phase == rollout.RollingBack && idle == r.Backend:
		return fmt.Sprintf("its rollback, %s, is not proven, so some proxies may still send requests to %s", r.Release(), idle)
	case r != nil && r.Kind == rollout.Gradual && r.Phase.Underway() && idle == r.From:
		return fmt.Sprintf(`the rollout of %s is not done, so users may still be on %s or return to it; "controlplane rollout status" follows it`,
			r.Backend, idle)
	case lag.lacksMove(traffic):
		return fmt.Sprintf(`some proxies have not accepted %s, and may still send requests to %s; "controlplane explain %[1]s" names them`,
			release.Version(traffic.JudgedIn()), idle)
	case traffic.MovedIn > 0 && lag.stray != "":
		return fmt.Sprintf("%s, so it may send requests to %s", lag.stray, idle)
	}
	return ""
}
