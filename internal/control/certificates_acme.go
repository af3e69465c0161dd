package control

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/acme"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
)

// acmeCertificates chooses what is served for the hosts with acme: true, and describes it.
type acmeCertificates struct{ issuer *acme.Issuer }

// addTo gives each such host of a config a certificate.
func (a acmeCertificates) addTo(secrets map[spec.Files]spec.PEM, current *head.Head, config *spec.Config) error {
	for _, slot := range config.ACMESlots() {
		content, err := a.choose(current, slot)
		if err != nil {
			return fmt.Errorf("make a certificate for %s: %w", slot.Host, err)
		}
		secrets[spec.Files{ACME: slot}] = content
	}
	return nil
}

// choose returns the CA's certificate, or else the one that the host has now, or else a stand-in.
func (a acmeCertificates) choose(current *head.Head, slot spec.ACMESlot) (spec.PEM, error) {
	inService, served := current.Secrets[spec.Files{ACME: slot}]
	if !served {
		inService, served = fileCertificateFor(current, slot)
	}

	issued, isIssued := a.issuer.Issued(slot.Host)
	switch {
	case isIssued && certs.CheckRenewal(spec.Files{ACME: slot}, inService, issued) == nil:
		return issued, nil
	case served:
		return inService, nil
	}
	return certs.StandIn(slot.Host)
}

// fileCertificateFor finds a certificate from a file that the same listener serves now, and that is valid for the host.
// It bridges the time from an apply that turns acme on until the CA has issued.
func fileCertificateFor(h *head.Head, slot spec.ACMESlot) (spec.PEM, bool) {
	if h.Config == nil {
		return spec.PEM{}, false
	}
	for _, l := range h.Config.Listeners {
		if l.Name != slot.Listener {
			continue
		}
		for _, cert := range l.TLS {
			content, served := h.Secrets[spec.Files{Cert: cert.Cert, Key: cert.Key}]
			if served && certs.Covers(content, slot.Host) {
				return content, true
			}
		}
	}
	return spec.PEM{}, false
}

// list describes each host once, in order. It goes by what is served, and not by what the CA has issued.
func (a acmeCertificates) list(h *head.Head) []api.Certificate {
	byHost := map[string]api.Certificate{}
	for _, slot := range h.Config.ACMESlots() {
		if byHost[slot.Host].Problem == "" {
			byHost[slot.Host] = a.describe(h, slot)
		}
	}

	var all []api.Certificate
	for _, host := range spec.Names(byHost) {
		all = append(all, byHost[host])
	}
	return all
}

func (a acmeCertificates) describe(h *head.Head, slot spec.ACMESlot) api.Certificate {
	files := spec.Files{ACME: slot}
	served := h.Secrets[files]
	status := a.issuer.Status(*h.Config.ACME, slot.Host)

	described := api.Certificate{File: files.Name(), ACME: &api.ACMEStatus{Host: slot.Host, Failing: status.Problem != ""}}
	if !status.NextAttempt.IsZero() {
		described.ACME.NextOrder = &status.NextAttempt
	}
	if !served.StandIn {
		described.Expires = new(certs.Expiry(served))
	}

	cause := cmp.Or(status.Problem, status.WaitingFor, "it is being ordered")
	issued, isIssued := a.issuer.Issued(slot.Host)
	isNewest := isIssued && bytes.Equal(issued.Cert, served.Cert)
	if isIssued && !isNewest && status.Problem == "" {
		cause = "the CA's new one is about to be served"
		if err := certs.CheckStarted(files, issued); err != nil {
			cause = err.Error() + "; check the server's clock"
		}
	}

	switch {
	case served.StandIn:
		described.Problem = "no certificate yet: " + cause
	case time.Now().After(*described.Expires):
		described.Problem = "it has expired: " + cause
	case status.Problem != "" || status.IsBlocked:
		described.Problem = "not renewed: " + cause
	case !isIssued:
		described.Problem = "the earlier certificate from a file is still in service: " + cause
	}
	return described
}

// standInWarnings names the hosts of some services whose users get a certificate that they do not trust.
// A probe accepts any certificate, so the release's evidence does not show that.
func standInWarnings(h *head.Head, services []string) []string {
	var hosts []string
	for _, slot := range h.Config.ACMESlots() {
		takesHost := func(name string) bool { return h.Config.Services[name].TakesHost(slot.Host) }
		if h.Secrets[spec.Files{ACME: slot}].StandIn && slices.ContainsFunc(services, takesHost) {
			hosts = append(hosts, slot.Host)
		}
	}
	if len(hosts) == 0 {
		return nil
	}

	slices.Sort(hosts)
	const format = `the CA has issued no certificate yet for %s, so clients do not trust the one that they get; see "controlplane status"`
	return []string{fmt.Sprintf(format, spec.List(slices.Compact(hosts)))}
}
