package cli

import (
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the whole installation, and say how to fix each fault",
		GroupID: Operate,
		Args:    cobra.NoArgs,
		Long: `Check the server, its database, the proxies, their admin and probe addresses, the sources of
instances, the certificates and the newest release. This moves no traffic, and asks up to 20 proxies
of each group.

The exit code is 1 if there is a fault, and otherwise 0. A warning is not a fault.`,
		Example: "  controlplane doctor",
	}

	return remote(cmd, func(s session) error {
		checkup, err := s.client.Checkup(s.ctx)
		if err != nil {
			checkup.Findings = []api.Finding{{Area: "server", Level: api.Fault, Text: err.Error(), Remedy: remedyFor(err)}}
		}

		if err := s.show(checkup, func() { s.checkup(checkup) }); err != nil {
			return err
		}
		if !checkup.Healthy {
			return ExitStatus(exitError)
		}
		return nil
	})
}

func remedyFor(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	problem, answered := errors.AsType[*api.Problem](err)
	switch {
	case untrusted:
		return "Check --ca, the name in --server, and the server's --http-cert."
	case !answered:
		return "Start the server, or correct --server."
	case problem.Status == http.StatusServiceUnavailable:
		return `Check etcd, and "controlplane replicas" on each replica.`
	case problem.Code == api.Unauthorized || problem.Code == api.Forbidden:
		return "Use a token of the role read or above."
	}
	return "See the server's log."
}

func (o *output) checkup(checkup api.Checkup) {
	for _, f := range checkup.Findings {
		o.linef("%-8s %-13s %s", f.Level, f.Area, f.Text)
		if f.Remedy != "" {
			o.linef("%22s %s", "", f.Remedy)
		}
	}
}
