package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

func endpointsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "endpoints [SERVICE]",
		Short:   "Show whether each instance is alive, ready and answering",
		GroupID: Instances,
		Args:    cobra.MaximumNArgs(1),
		Long: `List the instances of a service's backends.

  ALIVE      the instance is running, as far as its source or its health check shows
  READY      the proxies may send it requests
  ANSWERING  real requests, or the service's verify request, succeed on it

A ? means that this is not known. REASON says what is wrong.`,
		Example: "  controlplane endpoints shop",
	}

	return remote(cmd, func(s session) error {
		service, err := s.service()
		if err != nil {
			return err
		}
		all, err := s.client.AllEndpoints(s.ctx, service.Name)
		if err != nil {
			return err
		}
		return s.show(api.Endpoints{Endpoints: all, Backends: service.Backends}, func() {
			table(s.output, "BACKEND ADDRESS ID WEIGHT ALIVE READY ANSWERING RESTARTS REASON", all, endpointRow)
			s.staleness(service)
		})
	})
}

func endpointRow(e api.Endpoint) []string {
	restarts := ""
	if e.Restarts != nil {
		restarts = strconv.Itoa(*e.Restarts)
	}
	return []string{
		e.Backend, e.Address, e.ID, fmt.Sprint(e.Weight),
		yesNoUnknown(e.Alive), yesNo(e.Ready), yesNoUnknown(e.Answering), restarts, e.Reason,
	}
}

func yesNoUnknown(is *bool) string {
	if is == nil {
		return "?"
	}
	return yesNo(*is)
}

func (o *output) staleness(service api.Service) {
	for _, name := range spec.Names(service.Backends) {
		backend := service.Backends[name]
		switch {
		case backend.StaleSince != nil:
			o.linef("%s of %s is stale, for %s now: %s", name, service.Name, time.Since(*backend.StaleSince).Round(time.Second), backend.Stale)
		case backend.Stale != "":
			o.linef("%s of %s is stale: %s", name, service.Name, backend.Stale)
		}
	}
}

func awaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "await serving|retired ADDR",
		Short:   "Wait until every proxy uses an instance, or until no proxy does",
		GroupID: Instances,
		Args:    cobra.ExactArgs(2),
		Long: `Wait until every proxy has ACKed endpoints that include the address (serving), or that do not include it
(retired). Then wait 100 ms more, for Envoy's worker threads. An IP without a port means any of its ports.

This changes nothing, and works with every source of instances.`,
		Example: "  controlplane await serving 10.0.0.5:8080\n  controlplane await retired \"$POD_IP\"    # as a preStop hook",
	}
	timeout := cmd.Flags().Duration("timeout", api.DefaultTimeout, "how long to wait; 0 means check once and do not wait")

	return remote(cmd, func(s session) error {
		until, address := s.args[0], s.args[1]
		done, err := s.client.AwaitInstance(s.ctx, address, until, *timeout)
		if err != nil {
			return err
		}
		return s.show(done, func() { s.linef("%s is %s.", address, done.Status) })
	})
}
