package dashboard

import (
	"strings"

	"example.com/controlplane/internal/api"
)

// previewRemedy is for the actions that mend a trouble of the installation, and make no release.
func previewRemedy(c *confirmation, v visit) error {
	status, err := v.client.Status(v.Context())
	if err != nil {
		return err
	}

	switch c.Action {
	case api.VerbUnfreeze:
		c.Button = "Unfreeze releases"
		c.Changes = []string{"allow releases of all services again; rollouts that the freeze has blocked go on"}
	case api.VerbACMERetry:
		c.Button = "Order the certificates again"
		c.Changes = []string{"order each certificate whose last order failed, now"}
		c.Warnings = []string{"a CA allows few failures, so mend the cause first"}
	default:
		c.Button = "Send a test message"
		c.Changes = []string{"send a test message to every receiver"}
	}

	for _, trouble := range status.Troubles {
		if trouble.Action != nil && trouble.Action.Verb == c.Action {
			c.Mends = append(c.Mends, trouble)
		}
	}
	if len(c.Mends) == 0 {
		c.Changes = nil
		c.Warnings = nil
		c.Refusal = "nothing needs that now, or your token does not have the role admin"
	}
	return nil
}

func performRemedy(v visit) (next string, err error) {
	switch v.verb() {
	case api.VerbUnfreeze:
		_, err = v.client.Unfreeze(v.Context())
	case api.VerbACMERetry:
		_, err = v.client.RetryCertificates(v.Context())
	default:
		err = testReceivers(v)
	}
	return Root, err
}

func testReceivers(v visit) error {
	tested, err := v.client.TestReceivers(v.Context(), api.TestReceivers{})
	if err != nil || tested.Delivered {
		return err
	}

	var failures []string
	for _, receiver := range tested.Receivers {
		if receiver.Error != "" {
			failures = append(failures, receiver.Name+" did not take the message: "+receiver.Error)
		}
	}
	return api.Conflict.Errorf("%s", strings.Join(failures, "; "))
}
