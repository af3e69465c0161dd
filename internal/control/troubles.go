package control

import (
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/notify"
	"example.com/controlplane/internal/release"
)

// Troubles lists what needs an operator's attention.
type Troubles struct {
	status   *Status
	actions  *Actions
	notifier *notify.Notifier
}

// AddTo completes a status for a caller: with each service's actions, and with all troubles, faults first.
func (t *Troubles) AddTo(status *api.Status, caller api.Grant) {
	t.actions.AddToServices(caller, status.Services)

	general := slices.Concat(
		t.configTroubles(),
		proxyTroubles(*status),
		certificateTroubles(*status),
		receiverTroubles(t.notifier.Receivers().Receivers),
		freezeTroubles(status.Freeze),
	)
	for i, trouble := range general {
		if trouble.Action != nil && !t.actions.allows(caller, *trouble.Action) {
			general[i].Action = nil
		}
	}

	status.Troubles = slices.Concat(storeTroubles(*status), mergeTroubles(status.Services), general)
	sortTroubles(status.Troubles)
}

func sortTroubles(troubles []api.Trouble) {
	order := []api.Severity{api.Fault, api.Warning}
	slices.SortStableFunc(troubles, func(a, b api.Trouble) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
}

// mergeTroubles lists the troubles of all services. Several services share an entry if one action, or none, mends it for all.
func mergeTroubles(services []api.Service) []api.Trouble {
	type sameness struct {
		problem, remedy string
		action          api.Action
	}

	var merged []api.Trouble
	places := map[sameness]int{}
	for _, service := range services {
		for _, trouble := range service.Troubles {
			key := sameness{problem: trouble.Problem, remedy: trouble.Remedy}
			if trouble.Action != nil {
				key.action = *trouble.Action
			}
			if key.action.Of != "" {
				key.action.Service = ""
			}

			if i, seen := places[key]; seen {
				merged[i].Services = append(merged[i].Services, service.Name)
				continue
			}
			places[key] = len(merged)
			trouble.Services = []string{service.Name}
			merged = append(merged, trouble)
		}
	}
	return merged
}

func storeTroubles(status api.Status) []api.Trouble {
	if status.Problem == "" {
		return nil
	}
	return []api.Trouble{{Kind: api.StoreTrouble, Severity: api.Fault, Problem: status.Problem, Remedy: "Check etcd."}}
}

// configTroubles returns the unproven applies that no service can show, because they changed none that is left.
func (t *Troubles) configTroubles() []api.Trouble {
	h := t.status.head()
	exists := func(service string) bool {
		_, found := h.Traffic[service]
		return found
	}

	var troubles []api.Trouble
	for _, apply := range t.status.verdicts(h, nil).applies {
		if needsAttention(apply) && !slices.ContainsFunc(apply.Services, exists) {
			troubles = append(troubles, applyTrouble(apply))
		}
	}
	return troubles
}

func proxyTroubles(status api.Status) []api.Trouble {
	var troubles []api.Trouble
	add := func(severity api.Severity, problem, remedy string) {
		troubles = append(troubles, api.Trouble{Kind: api.ProxiesTrouble, Severity: severity, Problem: problem, Remedy: remedy})
	}

	census := status.Proxies
	if census.Held > 0 {
		add(api.Fault, countProxies(census.Held, "is", "are")+" held with another store's config, and may send users to any side", release.HeldRemedy)
	}
	if census.Rejecting > 0 {
		add(api.Fault, countProxies(census.Rejecting, "rejects", "reject")+" the config", "Correct what the NACK names, or roll the release back.")
	}
	if census.Lost > 0 {
		add(api.Warning, countProxies(census.Lost, "is", "are")+" lost, and may still serve an old config",
			`Check the link to the xDS port. If a proxy is gone for good, run "controlplane nodes forget ID".`)
	}
	if census.Connected+census.Lost == 0 && status.Latest != nil {
		add(api.Warning, "no proxy is connected", `Start one with "controlplane envoy".`)
	}
	for _, stray := range status.Strays {
		if stray.HoldsDrains {
			add(api.Warning, stray.String(), "No backend may be stopped while that lasts.")
		}
	}
	return troubles
}

// countProxies is like "1 proxy is" or "2 proxies are".
func countProxies(count int, singular, plural string) string {
	if count == 1 {
		return "1 proxy " + singular
	}
	return fmt.Sprintf("%d proxies %s", count, plural)
}

func certificateTroubles(status api.Status) []api.Trouble {
	var troubles []api.Trouble
	for _, cert := range status.Certificates {
		if trouble, found := certificateTrouble(cert); found {
			troubles = append(troubles, trouble)
		}
	}
	for _, file := range status.FileProblems {
		trouble := api.Trouble{
			Kind: api.FileTrouble, Severity: api.Fault,
			Problem: file.File + " is not usable: " + file.Problem,
			Remedy:  "Put a good file in place.",
		}
		if file.LastGood {
			trouble.Severity = api.Warning
			trouble.Remedy += " Until then, its last good content is served."
		}
		troubles = append(troubles, trouble)
	}
	return troubles
}

func certificateTrouble(cert api.Certificate) (trouble api.Trouble, found bool) {
	trouble = api.Trouble{Kind: api.CertificateTrouble, Severity: api.Warning, Remedy: "Put a good certificate and its key in place."}
	switch state := cert.State(); {
	case state == api.CertificateMissing && cert.Problem == "" && cert.Expires != nil:
		trouble.Severity = api.Fault
		trouble.Problem = fmt.Sprintf("the certificate %s expired on %s", cert.File, cert.Expires.Format(time.DateOnly))
	case state == api.CertificateMissing:
		trouble.Severity = api.Fault
		trouble.Problem = fmt.Sprintf("the certificate %s is not usable: %s", cert.File, cert.Problem)
	case state == api.CertificateNotRenewed:
		trouble.Problem = fmt.Sprintf("the certificate %s expires on %s, and cannot be replaced: %s",
			cert.File, cert.Expires.Format(time.DateOnly), cert.Problem)
	case cert.ExpiresSoon():
		trouble.Problem = fmt.Sprintf("the certificate %s expires on %s", cert.File, cert.Expires.Format(time.DateOnly))
	default:
		return api.Trouble{}, false
	}

	switch {
	case cert.ACME == nil:
	case cert.ACME.Failing:
		trouble.Remedy = "Check that the name points at the proxies, and that port 80 reaches their plain listener. Then order it again."
		trouble.Action = &api.Action{Verb: api.VerbACMERetry}
	default:
		trouble.Remedy = "The CA is asked once a proxy with the plain listener is connected."
	}
	return trouble, true
}

func receiverTroubles(receivers []api.Receiver) []api.Trouble {
	var troubles []api.Trouble
	for _, r := range receivers {
		if r.LastError != "" {
			troubles = append(troubles, api.Trouble{
				Kind: api.NotificationsTrouble, Severity: api.Warning,
				Problem: fmt.Sprintf("notifications cannot be sent to %s: %s", r.Name, r.LastError),
				Remedy:  fmt.Sprintf("Messages that wait: %d. Check the receiver, and its URL and secret. Then send a test message.", r.Queued),
				Action:  &api.Action{Verb: api.VerbNotifyTest},
			})
		}
		if r.DroppedLately() {
			troubles = append(troubles, api.Trouble{
				Kind: api.NotificationsTrouble, Severity: api.Warning,
				Problem: fmt.Sprintf("notifications for %s were dropped, last at %s", r.Name, r.DroppedAt.Format(time.RFC3339)),
				Remedy:  "The list of releases has what it missed.",
			})
		}
	}
	return troubles
}

func freezeTroubles(freeze *api.Freeze) []api.Trouble {
	if freeze == nil {
		return nil
	}
	trouble := api.Trouble{
		Kind: api.FreezeTrouble, Severity: api.Warning,
		Problem: "releases are frozen",
		Remedy:  withReason(fmt.Sprintf("%s froze them at %s", freeze.Actor, freeze.Since.Format(time.RFC3339)), freeze.Reason) + ".",
		Action:  &api.Action{Verb: api.VerbUnfreeze},
	}
	if freeze.AllowRollback {
		trouble.Problem += ", except for rollbacks"
	}
	return []api.Trouble{trouble}
}
