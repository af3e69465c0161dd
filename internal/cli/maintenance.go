package cli

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

func maintenanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "maintenance",
		Short:   "Turn a service's maintenance page (503) on or off",
		GroupID: Traffic,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return api.BadRequest.Errorf(`say "maintenance on" or "maintenance off"; "controlplane status" shows which services are in it`)
		},
	}
	cmd.AddCommand(maintenanceOnCommand(), maintenanceOffCommand())
	return cmd
}

func maintenanceOnCommand() *cobra.Command {
	var p api.StartMaintenance
	cmd := &cobra.Command{
		Use:   "on [SERVICE[,SERVICE...]]",
		Short: "Answer a service's users with a 503 page, and wait for the proof",
		Args:  cobra.MaximumNArgs(1),
		Long: `Make the proxies answer a service's users with a 503 page, and wait for the proof.
Probes and preview requests still reach a backend, so you can switch and test while users see the page.`,
		Example: "  controlplane maintenance on shop --message 'Back at 14:00 UTC'\n  controlplane maintenance on web,api --page down.html",
	}
	flags := cmd.Flags()
	flags.StringVar(&p.Message, "message", "", "`TEXT` to show in a plain page")
	file := flags.String("page", "", "an HTML `FILE` to show as the page")
	flags.DurationVar((*time.Duration)(&p.RetryAfter), "retry-after", api.DefaultRetryAfter, "the time to put in the header Retry-After")
	cmd.MarkFlagsMutuallyExclusive("message", "page")

	return publishing(cmd, func(s session, options api.Options) (_ release.Release, err error) {
		if p.RetryAfter == 0 { // The API would take that for the default.
			return release.Release{}, api.BadRequest.Errorf("--retry-after must be at least 1s")
		}
		if flags.Changed("page") && p.Page == "" {
			if p.Page, err = readPage(*file); err != nil {
				return release.Release{}, err
			}
		}
		p.EndMaintenance = api.EndMaintenance{Service: s.arg(), Options: options}
		return s.client.StartMaintenance(s.ctx, p)
	})
}

func maintenanceOffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "off [SERVICE[,SERVICE...]]",
		Short:   "Send a service's users to its backend again, and wait for the proof",
		Args:    cobra.MaximumNArgs(1),
		Example: "  controlplane maintenance off shop",
	}

	return publishing(cmd, func(s session, options api.Options) (release.Release, error) {
		return s.client.EndMaintenance(s.ctx, api.EndMaintenance{Service: s.arg(), Options: options})
	})
}

// readPage checks the encoding itself, because JSON would mend bad bytes on the way.
func readPage(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", api.BadRequest.Errorf("--page: %v", err)
	}
	defer file.Close()

	page, err := io.ReadAll(io.LimitReader(file, api.MaxPage+1))
	switch {
	case err != nil:
		return "", api.BadRequest.Errorf("--page: %v", err)
	case len(bytes.TrimSpace(page)) == 0:
		return "", api.BadRequest.Errorf("--page: %s is empty", name)
	case len(page) > api.MaxPage:
		return "", api.BadRequest.Errorf("--page: %s is larger than the limit of %d KiB", name, api.MaxPage>>10)
	case !utf8.Valid(page):
		return "", api.BadRequest.Errorf("--page: %s is not text in UTF-8", name)
	}
	return string(page), nil
}

func (o *output) maintenance(service api.Service) {
	if m := service.Maintenance; m != nil {
		o.linef("%s is in maintenance, by %s since %s (%s): %s",
			service.Name, m.Actor, formatTime(m.Since), m.Version, cmp.Or(m.Reason, "no reason given"))
	}
	if service.MaintenanceProblem != "" {
		o.linef("%s: %s.", service.Name, service.MaintenanceProblem)
	}
}
