package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/release"
)

func releasesCommand() *cobra.Command {
	var p api.ListReleases
	cmd := &cobra.Command{
		Use:     "releases [SERVICE]",
		Short:   "List the releases, newest first",
		GroupID: Traffic,
		Args:    cobra.MaximumNArgs(1),
		Example: `  controlplane releases
  controlplane releases shop --before v120`,
	}
	cmd.Flags().IntVar(&p.Limit, "limit", 20, "list at most `N` releases")
	cmd.Flags().StringVar(&p.Next, "before", "", "list only releases older than this `VERSION`")
	cmd.Flags().StringVar((*string)(&p.Status), "status", "", "list only releases with this `STATUS`, such as failed or timed_out")
	cmd.Flags().StringVar(&p.Since, "since", "", "list only releases made on or after this `DATE` in UTC, like 2030-01-31")
	cmd.Flags().StringVar(&p.Until, "until", "", "list only releases made on or before this `DATE`")

	return remote(cmd, func(s session) error {
		p.Service = s.arg()
		page, err := s.client.Releases(s.ctx, p)
		if err != nil {
			return err
		}

		return s.show(page, func() {
			table(s.output, "VERSION STATUS WHAT ACKED ACTOR CREATED REASON", page.Releases, releaseRow)
			if page.Next != "" {
				s.linef("There are older ones: add --before %s.", page.Next)
			}
		})
	})
}

func releaseRow(r release.Release) []string {
	acked := fmt.Sprintf("%d/%d", r.Counts.Acked, r.Counts.Targets)
	change := describeChange(r)
	if r.IsUndone() {
		change += " (undone)"
	} else if len(r.UndoneBy) > 0 {
		change += " (partly undone)"
	}
	return []string{r.Version, string(r.Status), change, acked, r.Actor, formatTime(r.CreatedAt), r.Reason}
}

// explanation is a release with each proxy's evidence.
type explanation struct {
	release.Release
	Nodes []release.Row `json:"nodes"`
}

func explainCommand() *cobra.Command {
	var p api.GetRelease
	cmd := &cobra.Command{
		Use:     "explain [RELEASE]",
		Short:   "Show how far a release has come, and what is missing",
		GroupID: Traffic,
		Args:    cobra.MaximumNArgs(1),
		Long: `Show the stages of a release, what each proxy has answered, and the first stage that is missing.
Name the release by its version, like v7, or by its id. The default is the latest release.`,
		Example: `  controlplane explain
  controlplane explain v7`,
	}
	cmd.Flags().StringVar(&p.Service, "service", "", "show the latest release of this `SERVICE`")

	return remote(cmd, func(s session) error {
		r, err := s.client.Release(s.ctx, cmp.Or(s.arg(), client.Latest), p)
		if err != nil {
			return err
		}
		rows, err := s.rows(r.ID)
		if err != nil {
			return err
		}
		return s.show(explanation{Release: r, Nodes: rows}, func() { s.explain(r, rows) })
	})
}

func (o *output) explain(r release.Release, rows []release.Row) {
	o.receipt(r)
	o.linef("  by %s at %s", r.Actor, formatTime(r.CreatedAt))
	if r.Reason != "" {
		o.linef("  reason: %s", r.Reason)
	}
	for _, undo := range r.UndoneByOthers() {
		o.linef("  undone: %s", undo)
	}
	if r.NextMove != "" && len(r.UndoneBy) == 0 {
		o.linef("  the traffic has moved again since, in %s", r.NextMove)
	}
	if r.Late {
		o.linef("  its outcome came after its deadline")
	}
	o.stages(r)
	o.proxies(r, rows)
	if r.FirstMissing != nil {
		o.linef("")
		o.linef("First missing: %s. %s", *r.FirstMissing, r.Hint)
	}
	if r.Recovery != nil {
		o.linef("%s", r.Recovery)
	}
}
