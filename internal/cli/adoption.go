package cli

import (
	"github.com/spf13/cobra"

	"example.com/controlplane/internal/release"
)

func adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Take over proxies that got their config from another database",
		Args:  cobra.NoArgs,
		Long: `Take over proxies that got their config from another database, such as one that was lost.
The server sends such a proxy nothing, and lists it as held.

After this command the proxies get this server's config at once, and send users to its live backends.
So first check in "controlplane status" that those backends are running.`,
		Example: "  controlplane nodes adopt",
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
