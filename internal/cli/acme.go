package cli

import (
	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

func acmeCommand() *cobra.Command {
	retry := &cobra.Command{
		Use:   "retry",
		Short: "Order again, now, each certificate whose last order failed",
		Args:  cobra.NoArgs,
		Long: `Order again, now, each certificate whose last order failed.

Fix the cause first; "controlplane status" shows it. A CA allows only a few failures:
Let's Encrypt allows five an hour for each host.`,
		Example: "  controlplane acme retry",
	}

	cmd := &cobra.Command{
		Use:     "acme",
		Short:   "Manage the certificates from an ACME CA, such as Let's Encrypt",
		GroupID: Operate,
	}
	cmd.AddCommand(remote(retry, retryCertificates))
	return cmd
}

func retryCertificates(s session) error {
	retried, err := s.client.RetryCertificates(s.ctx)
	if err != nil {
		return err
	}
	return s.show(retried, func() {
		if len(retried.Hosts) == 0 {
			s.linef("No order has failed; nothing changed.")
			return
		}
		s.linef(`Ordering again: %s. "controlplane status" shows the result.`, spec.List(retried.Hosts))
	})
}

// nextOrders says when the hosts whose last order failed are tried again.
func (o *output) nextOrders(certificates []api.Certificate) {
	for _, cert := range certificates {
		if order := cert.ACME; order != nil && order.Failing && order.NextOrder != nil {
			o.linef(`%s is ordered again at %s, or now with "controlplane acme retry".`, order.Host, formatTime(*order.NextOrder))
		}
	}
}
