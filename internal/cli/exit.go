package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/spec"
)

// The exit codes, apart from 0.
const (
	exitError   = 1
	exitUsage   = 2 // Or an invalid config.
	exitRefused = 3 // Nothing changed.
	exitFailed  = 4 // Published, then rejected or failed.
	exitUnknown = 5 // Timed out, superseded or unknown: the fleet may be mixed.
)

func exitCode(err error) int {
	problem, isProblem := errors.AsType[*api.Problem](err)
	serverIsUnsure := isProblem && problem.Code == api.OutcomeUnknown
	switch {
	case errors.Is(err, client.ErrUnknown) || serverIsUnsure:
		return exitUnknown
	case len(configProblems(err)) > 0:
		return exitUsage
	case !isProblem:
		return exitError
	case problem.Code == api.UnknownService:
		return exitUsage
	}
	switch problem.Status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return exitUsage
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusConflict, http.StatusPreconditionFailed:
		return exitRefused
	case http.StatusUnprocessableEntity:
		return exitFailed
	case http.StatusFailedDependency:
		return exitUnknown
	}
	return exitError
}

// configProblems returns what is wrong with a config, whether this process or the server found it.
func configProblems(err error) spec.Problems {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Problems
	}
	problems, _ := errors.AsType[spec.Problems](err)
	return problems
}

// printError writes an error to stderr and, with --json, also to stdout for scripts.
func printError(cmd *cobra.Command, err error) {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		problem, ok := errors.AsType[*api.Problem](err)
		if !ok {
			problem = &api.Problem{
				Type:     "about:blank",
				Title:    "Error",
				Code:     "client_error",
				Detail:   err.Error(),
				Problems: configProblems(err),
			}
		}
		_ = writeJSON(cmd.OutOrStdout(), problem) // The exit code tells of the first error.
	}
	for _, fault := range configProblems(err) {
		fmt.Fprintln(cmd.ErrOrStderr(), printable(fault.String()))
	}
	if len(configProblems(err)) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "controlplane:", printable(err.Error()))
	}
}
