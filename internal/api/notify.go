package api

import (
	"time"

	"example.com/controlplane/internal/release"
)

// Notification is the body of a message in the format json.
type Notification struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	Event     string    `json:"event"`     // One of the values of a receiver's "on", or "test".
	Timestamp time.Time `json:"timestamp"` // When it happened, which may be long before it is sent.
	Title     string    `json:"title"`

	Services []string `json:"services,omitempty"`
	Actor    string   `json:"actor,omitempty"`
	Reason   string   `json:"reason,omitempty"` // The actor's own words.
	Details  []string `json:"details,omitempty"`

	Version      string         `json:"version,omitempty"`
	Status       release.Status `json:"status,omitempty"`
	FirstMissing release.Stage  `json:"first_missing,omitempty"`
	Hint         string         `json:"hint,omitempty"`
	Rollback     string         `json:"rollback,omitempty"` // The version of the automatic rollback.
	Rollout      string         `json:"rollout,omitempty"`

	// Link is stored as a path. The server that sends the message puts its public URL in front.
	Link string `json:"link"`
	// DroppedBefore counts the receiver's messages that were dropped since the last one that it took.
	DroppedBefore int `json:"dropped_before,omitempty"`
}

// Receivers is how the receivers of notifications stand, in the config's order.
type Receivers struct {
	Receivers []Receiver `json:"receivers"`
}

// Receiver is how one receiver stands. No field holds its URL.
type Receiver struct {
	Name        string     `json:"name" doc:"Its name, or else its place in the config, like notify[0]."`
	Format      string     `json:"format" enum:"json,slack"`
	Queued      int        `json:"queued" doc:"The messages that it has not taken yet."`
	OldestAt    *time.Time `json:"oldest_at" doc:"When the first of those happened."`
	DeliveredAt *time.Time `json:"delivered_at" doc:"When it last took a message from its queue."`
	LastError   string     `json:"last_error,omitempty" doc:"Why this server's last attempt failed. Absent if that worked."`
	NextAttempt *time.Time `json:"next_attempt" doc:"Null unless a message waits for a retry."`
	Dropped     int        `json:"dropped" doc:"The messages that were given up, ever."`
	DroppedAt   *time.Time `json:"dropped_at" doc:"When the last of those was given up."`
}

// dropWarningFor is how long a dropped message is mentioned.
const dropWarningFor = 24 * time.Hour

// DroppedLately reports whether a message was given up within the last day.
func (r Receiver) DroppedLately() bool {
	return r.DroppedAt != nil && time.Since(*r.DroppedAt) < dropWarningFor
}

// TestReceivers is the parameters of a test message.
type TestReceivers struct {
	Receiver string `json:"receiver,omitempty" doc:"The name of one receiver. Default: all."`
}

// TestedReceivers is what became of a test message.
type TestedReceivers struct {
	Delivered bool             `json:"delivered" doc:"Every receiver answered with a 2xx."`
	Receivers []TestedReceiver `json:"receivers"`
}

// TestedReceiver is one receiver's answer to a test message.
type TestedReceiver struct {
	Name  string `json:"name"`
	Error string `json:"error,omitempty" doc:"Absent if it took the message."`
}
