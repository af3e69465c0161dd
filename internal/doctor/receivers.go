package doctor

import (
	"context"
	"fmt"
	"time"
)

// receiverFaultAfter is how long a message may wait before its receiver is a fault, and no longer a warning.
const receiverFaultAfter = 5 * time.Minute

// receivers sends no message. It goes by the attempts so far.
func (c checkup) receivers(_ context.Context, f *findings) {
	const mend = `Check the receiver, and its URL and secret. Then run "controlplane notify test".`
	all := c.controller.Notifier.Receivers().Receivers
	f.whenFine = fmt.Sprintf(`no attempt to reach a receiver is failing, of %d; "controlplane notify test" sends a message`, len(all))

	for _, r := range all {
		switch {
		case r.OldestAt != nil && time.Since(*r.OldestAt) >= receiverFaultAfter:
			why := ""
			if r.LastError != "" {
				why = ": " + r.LastError
			}
			f.fault(mend, "the receiver %s has messages waiting since %s, %d in all%s", r.Name, r.OldestAt.Format(time.RFC3339), r.Queued, why)
		case r.LastError != "":
			f.warn(mend, "the receiver %s takes no message: %s; waiting: %d", r.Name, r.LastError, r.Queued)
		}
		if r.DroppedLately() {
			f.warn(`"controlplane releases" has what it missed.`,
				"messages for the receiver %s were dropped, last at %s; in all: %d", r.Name, r.DroppedAt.Format(time.RFC3339), r.Dropped)
		}
	}
}
