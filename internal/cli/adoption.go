package cli

import (
	"github.com/spf13/cobra"

	"example.com/controlplane/internal/release"
)

func adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Take over the proxies that have another store's config",
		Args:  cobra.NoArgs,
		Long: `Take over the proxies that are held because they have another store's config.

They get this store's config at once, and its live sides. So first check in "controlplane status" that those sides are running.`,
	}

	return remote(cmd, func(s session) error {
		adoption, err := s.client.AdoptNodes(s.ctx)
		if err != nil {
			return err
		}
		return s.show(adoption, func() {
			if adoption.Proxies == 0 {
				s.linef("No proxy is held; nothing changed.")
				return
			}
			s.linef(`Proxies adopted: %d. "controlplane nodes" shows when they are in sync.`, adoption.Proxies)
		})
	})
}

// heldProxies explains the held proxies, if there are any.
func (o *output) heldProxies(count int) {
	if count > 0 {
		o.linef("Held:    %d, with another store's config; they are sent nothing. %s", count, release.HeldRemedy)
	}
}
