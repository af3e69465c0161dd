// Package notify tells a team's receivers of releases, rollouts, freezes and certificates. It composes each
// message for the commit of its event, and delivers what the history has stored: at least once, and in order.
package notify

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/spec"
)

// These limits keep a message small, whatever a proxy or a user has written.
const (
	maxTextLength = 1500
	maxDetails    = 12
)

// overviewPath is the dashboard's first page.
const overviewPath = "/ui/"

// message is a notification that has no receivers yet.
type message struct {
	api.Notification
	// afterFailure marks a rollback that a failure caused. Those who ask only for failures get it too.
	afterFailure bool
}

// address returns the messages that some receiver of a config asks for, ready to be stored.
func address(config *spec.Config, messages ...*message) []history.Message {
	queues := config.ReceiverQueues()
	var addressed []history.Message
	for _, m := range messages {
		if m == nil {
			continue
		}
		events := []string{m.Event}
		if m.afterFailure {
			events = append(events, spec.OnFailed)
		}

		stored := history.Message{Notification: m.complete()}
		for i, receiver := range config.Receivers() {
			if receiver.Wants(events, m.Services) {
				stored.Queues = append(stored.Queues, queues[i])
			}
		}
		if len(stored.Queues) > 0 {
			addressed = append(addressed, stored)
		}
	}
	return addressed
}

// complete returns the notification with an id and a time, and within the limits.
func (m *message) complete() api.Notification {
	n := m.Notification
	if n.ID == "" {
		n.ID = idOf(rand.Text())
	}
	n.Timestamp = time.Now().UTC()
	n.Title = shorten(n.Title, maxTextLength)
	n.Hint = shorten(n.Hint, maxTextLength)

	n.Details = nil
	for _, detail := range m.Details {
		if detail = shorten(detail, maxTextLength); detail != "" && !slices.Contains(n.Details, detail) {
			n.Details = append(n.Details, detail)
		}
	}
	if more := len(n.Details) - maxDetails; more > 0 {
		n.Details = append(n.Details[:maxDetails], fmt.Sprintf("And %d more lines.", more))
	}
	return n
}

// idOf returns the same id for the same happening, also if a restored backup lets it happen again.
func idOf(parts ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("msg_%x", digest[:16])
}

// shorten takes out the middle of a long text, since a hint ends with its remedy.
func shorten(text string, limit int) string {
	chars := []rune(text)
	if len(chars) <= limit {
		return text
	}
	half := (limit - 1) / 2
	return string(chars[:half]) + "…" + string(chars[len(chars)-half:])
}

// labelled returns a line like "Traffic: green has all the traffic.", or "" if there is no text.
func labelled(label, text string) string {
	if text = strings.TrimRight(text, ". "); text == "" {
		return ""
	}
	return label + ": " + text + "."
}
