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
		Short:   "Check the installation from end to end, and give a remedy for each fault",
		GroupID: Operate,
		Args:    cobra.NoArgs,
		Long: `Check the server, its store, the proxies, their admin and probe addresses, the sources,
the certificates and the newest release. It moves no traffic, and asks up to 20 proxies
of each group. It exits 0 if there is no fault, whatever the warnings, and otherwise 1.`,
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
		return "Correct --ca, or renew the server's --http-cert."
	case !answered:
		return "Start the server, or correct --server."
	case problem.Status == http.StatusServiceUnavailable:
		return `Check etcd, and "controlplane replicas" on each replica.`
	case problem.Code == api.Unauthorized || problem.Code == api.Forbidden:
		return "Use a token of the role read or above."
	}
	return "Do as that says, and see the server's log."
}

func (o *output) checkup(checkup api.Checkup) {
	for _, f := range checkup.Findings {
		o.linef("%-8s %-13s %s", f.Level, f.Area, f.Text)
		if f.Remedy != "" {
			o.linef("%22s %s", "", f.Remedy)
		}
	}
}
