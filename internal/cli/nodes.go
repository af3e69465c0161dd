package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

func nodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nodes",
		Short:   "List the proxies, or inspect or remove one",
		GroupID: Traffic,
		Args:    cobra.NoArgs,
		Long: `List the roster: every proxy that the server knows, connected or not.

A proxy that is on the roster and not connected is lost. Releases and drains wait for a lost proxy until it
returns, you remove it with "nodes forget", or proxies.lost_after has passed.`,
		Example: "  controlplane nodes",
	}
	diff := &cobra.Command{
		Use:     "diff ID",
		Short:   "Compare what a proxy should have with its admin's config dump",
		Args:    cobra.ExactArgs(1),
		Example: "  controlplane nodes diff edge-1",
	}
	forget := &cobra.Command{
		Use:     "forget ID",
		Short:   "Remove a disconnected proxy, so that no release waits for it",
		Args:    cobra.ExactArgs(1),
		Example: "  controlplane nodes forget edge-1",
	}
	retire := &cobra.Command{
		Use:   "retire ID",
		Short: "Tell the server that you are stopping a proxy permanently",
		Args:  cobra.ExactArgs(1),
		Long: `Tell the server that you are stopping a proxy permanently. The server removes the proxy when its xDS stream
has closed, so you can run this before or after you stop Envoy.

If the proxy's ports still answer after that, it may still serve old routes, and no drain finishes.`,
		Example: "  controlplane nodes retire edge-1",
	}
	cmd.AddCommand(remote(diff, diffNode), remote(retire, retireNode), remote(forget, forgetNode), adoptCommand())
	return remote(cmd, listNodes)
}

func listNodes(s session) error {
	nodes, err := s.client.AllNodes(s.ctx)
	if err != nil {
		return err
	}
	return s.show(nodes, func() {
		table(s.output, "PROXY GROUP ADDRESS AGENT CONNECTED IN_SYNC SINCE PROBLEM", nodes.Nodes, nodeRow)
		s.strays(nodes.Strays)
	})
}

func (o *output) strays(strays []api.Stray) {
	for _, stray := range strays[:min(len(strays), shownProxies)] {
		if stray.HoldsDrains {
			o.linef("Warning: %s. It holds every drain.", stray)
		} else {
			o.linef("Note: %s.", stray)
		}
	}
	if len(strays) > shownProxies {
		o.linef(`%d more are like that; --json lists them.`, len(strays)-shownProxies)
	}
}

func nodeRow(n release.Node) []string {
	var rejecting []string
	for _, resourceType := range spec.Names(n.Types) {
		if n.Types[resourceType].Error != "" {
			rejecting = append(rejecting, "rejects "+resourceType)
		}
	}
	problem := cmp.Or(n.Problem, strings.Join(rejecting, ", "))
	if n.Stopping && problem == "" {
		problem = "stopping"
	}
	if n.Lag != nil {
		problem = strings.TrimPrefix(problem+"; "+n.Lag.String(), "; ")
	}
	return []string{n.ID, n.Group, n.Address, n.Agent, yesNo(n.Connected), yesNo(n.InSync), formatTime(n.Since), problem}
}

func diffNode(s session) error {
	diff, err := s.client.NodeDiff(s.ctx, s.args[0])
	if err != nil {
		return err
	}

	return s.show(diff, func() {
		if diff.InSync {
			s.linef("%s is in sync: its admin shows every resource as desired.", s.args[0])
			return
		}
		table(s.output, "TYPE NAME STATE DESIRED ACTIVE WARMING DETAIL", diff.Differences, func(d api.Difference) []string {
			return []string{d.Type, d.Name, d.State, d.Desired, d.Active, d.Warming, d.Detail}
		})
	})
}

func forgetNode(s session) error {
	done, err := s.client.ForgetNode(s.ctx, s.args[0])
	if err != nil {
		return err
	}
	return s.show(done, func() { s.linef("%s is off the roster.", s.args[0]) })
}

func retireNode(s session) error {
	done, err := s.client.RetireNode(s.ctx, s.args[0])
	if err != nil {
		return err
	}
	return s.show(done, func() {
		if done.Status == "retired" {
			s.linef("%s is off the roster.", s.args[0])
		} else {
			s.linef("%s is still connected, and leaves the roster when its stream closes.", s.args[0])
		}
	})
}
