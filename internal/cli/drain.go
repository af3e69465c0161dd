package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

func drainCommand() *cobra.Command {
	var p api.AwaitDrain
	cmd := &cobra.Command{
		Use:     "drain [SERVICE[,SERVICE...]]",
		Short:   "Wait until the old backend may be stopped",
		GroupID: Traffic,
		Args:    cobra.MaximumNArgs(1),
		Long: `Wait until the old backend may be stopped: every proxy has the new routes, and has no request, stream or
waiting retry toward any address of that backend. This only watches; it closes no connection.

Stop the backend only if the exit code is 0.`,
		Example: "  controlplane switch green && controlplane drain --backend blue && docker stop blue",
	}
	cmd.Flags().StringSliceVar(&p.Backends, "backend", nil, "the `BACKEND` that you mean to stop (default: the one that was live before)")
	cmd.Flags().BoolVar(&p.SkipClients, "skip-clients", false, "do not wait for proxyless gRPC clients, whose open calls cannot be counted")
	cmd.Flags().BoolVar(&p.IgnoreShared, "ignore-shared", false, "do not check whether other backends still use the same addresses")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long to wait; 0 means check once and do not wait")

	return remote(cmd, func(s session) error {
		services := s.arg()
		if services == "" {
			service, err := s.service()
			if err != nil {
				return err
			}
			services = service.Name
		}

		var waiting progress
		drain, err := s.client.AwaitDrain(s.ctx, services, p, *timeout, waiting.drain)
		waiting.clear()
		if err == nil {
			return s.show(drain, func() {
				s.linef("%s of %s is drained, and may be stopped (proxies: %d/%[3]d).",
					spec.List(drain.Backends), drain.Service, drain.Proxies)
			})
		}

		// The error names only the first proxy that is in the way.
		problem, isProblem := errors.AsType[*api.Problem](err)
		hasSeveralHolders := isProblem && problem.Drain != nil && len(problem.Drain.Holders) > 1
		if hasSeveralHolders && !s.asJSON {
			_ = s.show(nil, func() { s.holders(problem.Drain.Holders) }) // The drain's error matters more than a failure to print.
		}
		return err
	})
}

func (o *output) holders(holders []api.Holder) {
	table(o, "PROXY BACKEND OPEN DETAIL", holders[:min(len(holders), shownProxies)], func(h api.Holder) []string {
		open := "unknown"
		if h.Open != nil {
			open = fmt.Sprint(*h.Open)
		}
		return []string{h.Node, strings.TrimPrefix(h.Service+"/"+h.Backend, "/"), open, h.Reason}
	})
}

func (p *progress) drain(d api.Drain) {
	line := fmt.Sprintf("waiting for %s to drain: %s", spec.List(d.Backends), d.Reason)
	if p.draw(printable(line)) {
		return
	}

	// The first answer often comes before the proxies' figures. It must not hide the real reason for a whole interval.
	state := "measured"
	if len(d.Holders) > 0 && d.Holders[0].Open == nil {
		state = "unmeasured"
	}
	p.log(state, line)
}
