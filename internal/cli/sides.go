package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
)

func liveCommand() *cobra.Command {
	return backendCommand("live", "Print the backend that has the traffic", func(service api.Service) (string, error) {
		if service.Live == "" {
			return "", api.Conflict.Errorf("%s", service.IdleProblem)
		}
		return service.Live, nil
	})
}

func idleCommand() *cobra.Command {
	return backendCommand("idle", "Print the backend to deploy to next", func(service api.Service) (string, error) {
		if service.Idle == "" {
			return "", api.Conflict.Errorf("%s", service.IdleProblem)
		}
		if service.IdleProblem != "" {
			return "", api.Conflict.Errorf("%s of %s is not idle: %s", service.Idle, service.Name, service.IdleProblem)
		}
		return service.Idle, nil
	})
}

// backendCommand prints one backend. Of several services it prints the one that they have in common, or refuses.
func backendCommand(name, short string, backendOf func(api.Service) (string, error)) *cobra.Command {
	cmd := &cobra.Command{
		Use:     name + " [SERVICE[,SERVICE...]]",
		Short:   short,
		GroupID: Traffic,
		Args:    cobra.MaximumNArgs(1),
		Long:    short + ".\nIf you name several services and their answers differ, the command fails.",
		Example: "  controlplane " + name + " shop\n  controlplane " + name + " web,api",
	}

	return remote(cmd, func(s session) error {
		services, err := s.services()
		if err != nil {
			return err
		}

		common := ""
		for _, service := range services {
			backend, err := backendOf(service)
			if err != nil {
				return err
			}
			if common != "" && backend != common {
				return api.Conflict.Errorf("%s is %s in %s, but %s in %s; bring them to the same side, or deploy them one by one",
					common, name, services[0].Name, backend, service.Name)
			}
			common = backend
			if service.LiveProblem != "" {
				fmt.Fprintln(cmd.ErrOrStderr(), printable("warning: the users of "+service.Name+" may be elsewhere: "+service.LiveProblem))
			}
		}

		var result any = api.Services{Services: services}
		if len(services) == 1 {
			result = services[0]
		}
		return s.show(result, func() { s.linef("%s", common) })
	})
}

// services returns the services that the optional argument means: one, or several between commas.
func (s session) services() ([]api.Service, error) {
	names := strings.Split(s.arg(), ",")
	var services []api.Service
	seen := map[string]bool{}
	for _, name := range names {
		name = strings.TrimSpace(name)
		if name == "" && len(names) > 1 {
			return nil, api.BadRequest.Errorf("the list of services %.200q has an empty name; write it like web,api", s.arg())
		}
		service, err := s.client.Service(s.ctx, name)
		if err != nil {
			return nil, err
		}
		if seen[service.Name] {
			return nil, api.BadRequest.Errorf("the list of services %.200q names %s twice", s.arg(), service.Name)
		}
		seen[service.Name] = true
		services = append(services, service)
	}
	return services, nil
}
