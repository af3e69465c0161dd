package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
)

func notifyCommand() *cobra.Command {
	status := &cobra.Command{
		Use:     "status",
		Short:   "Show each receiver's queue and last error",
		Args:    cobra.NoArgs,
		Example: "  controlplane notify status",
	}
	test := &cobra.Command{
		Use:   "test [RECEIVER]",
		Short: "Send a test message to each receiver, or to one",
		Args:  cobra.MaximumNArgs(1),
		Long: `Send a test message to each receiver, or to one.

The server sends the message at once, ignores the receiver's filters and queue, and does not retry.
The exit code is 0 if every receiver answers with a 2xx, and otherwise 1.`,
		Example: "  controlplane notify test",
	}

	cmd := &cobra.Command{Use: "notify", Short: "Check the receivers of notifications", GroupID: Operate}
	cmd.AddCommand(remote(status, showReceivers), remote(test, testReceivers))
	return cmd
}

func showReceivers(s session) error {
	all, err := s.client.Receivers(s.ctx)
	if err != nil {
		return err
	}
	return s.show(all, func() {
		if len(all.Receivers) == 0 {
			s.linef("The config has no receiver; add one under the key notify.")
			return
		}
		table(s.output, "RECEIVER FORMAT QUEUED DROPPED DELIVERED ERROR", all.Receivers, func(r api.Receiver) []string {
			delivered := ""
			if r.DeliveredAt != nil {
				delivered = formatTime(*r.DeliveredAt)
			}
			return []string{r.Name, r.Format, strconv.Itoa(r.Queued), strconv.Itoa(r.Dropped), delivered, r.LastError}
		})
	})
}

func testReceivers(s session) error {
	tested, err := s.client.TestReceivers(s.ctx, api.TestReceivers{Receiver: s.arg()})
	if err != nil {
		return err
	}

	err = s.show(tested, func() {
		for _, r := range tested.Receivers {
			if r.Error == "" {
				s.linef("%s took the message.", r.Name)
			} else {
				s.linef("%s did not take the message: %s.", r.Name, r.Error)
			}
		}
	})
	if err == nil && !tested.Delivered {
		return ExitStatus(exitError)
	}
	return err
}
