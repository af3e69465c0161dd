package spec

import (
	"crypto/sha256"
	"fmt"
	"html"
	"maps"
	"time"
)

const (
	// MaintenanceHeader is in each reply that is a maintenance page, and holds the page's [MaintenancePage.Digest].
	MaintenanceHeader = "x-controlplane-maintenance"
	// AsUserSuffix follows a service's name in a [TrialHeader]. Such a probe passes access rules, but not maintenance.
	AsUserSuffix = "/as-user"
)

// Maintenance says which services answer their users with a page. It never changes, and nil is an empty one.
type Maintenance struct {
	// Services also has those that have left maintenance, with the release that ended it.
	Services map[string]Notice `json:"services"`
	// Pages holds each page that is in use once, by its digest.
	Pages map[string]MaintenancePage `json:"pages"`
}

// Notice is the maintenance of one service.
type Notice struct {
	Page       string    `json:"page,omitempty"` // A digest. It is empty if the maintenance is off.
	RetryAfter Duration  `json:"retry_after,omitempty"`
	SetIn      uint64    `json:"set_in"` // The generation that last changed it.
	Actor      string    `json:"actor,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Since      time.Time `json:"since,omitzero"`
}

// On reports whether users get the page.
func (n Notice) On() bool { return n.Page != "" }

// SameReply reports whether users get the same under both.
func (n Notice) SameReply(other Notice) bool {
	return n.Page == other.Page && n.RetryAfter == other.RetryAfter
}

// MaintenancePage is what users get.
type MaintenancePage struct {
	HTML string `json:"html"`
	// Text is for gRPC, which carries it in a header.
	Text string `json:"text"`
}

// DefaultMaintenanceMessage is shown if the operator gives no message and no page.
const DefaultMaintenanceMessage = "This service is down for maintenance. Please try again later."

// PageWithMessage returns a plain page that shows a message as text.
func PageWithMessage(message string) MaintenancePage {
	const page = `<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Down for maintenance</title>
<h1>Down for maintenance</h1>
<p>%s</p>
`
	return MaintenancePage{HTML: fmt.Sprintf(page, html.EscapeString(message)), Text: message}
}

// Digest names a page by its HTML.
func (p MaintenancePage) Digest() string {
	sum := sha256.Sum256([]byte(p.HTML))
	return fmt.Sprintf("%x", sum[:16])
}

// Of returns a service's notice, which is the zero one if it has never had any.
func (m *Maintenance) Of(service string) Notice {
	if m == nil {
		return Notice{}
	}
	return m.Services[service]
}

// PageOf returns the page of a service that is in maintenance.
func (m *Maintenance) PageOf(service string) MaintenancePage { return m.Pages[m.Of(service).Page] }

// Only returns the part that is about some services. It has an entry for each of them.
func (m *Maintenance) Only(services []string) *Maintenance {
	part := &Maintenance{Services: map[string]Notice{}, Pages: map[string]MaintenancePage{}}
	for _, service := range services {
		notice := m.Of(service)
		part.Services[service] = notice
		if notice.On() {
			part.Pages[notice.Page] = m.Pages[notice.Page]
		}
	}
	return part
}

// With lays changes over the maintenance, and drops the pages that are then unused.
func (m *Maintenance) With(changes *Maintenance) *Maintenance {
	all := &Maintenance{Services: map[string]Notice{}, Pages: map[string]MaintenancePage{}}
	for _, layer := range []*Maintenance{m, changes} {
		if layer != nil {
			maps.Copy(all.Services, layer.Services)
			maps.Copy(all.Pages, layer.Pages)
		}
	}
	return all.Only(Names(all.Services))
}

// InMaintenance reports whether a service's users get a page in place of its backends.
func (s State) InMaintenance(service string) bool { return s.Maintenance.Of(service).On() }
