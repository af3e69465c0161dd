package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const variableKey = "variable"

// FromEnvironment lets a flag that is not given take its value from CONTROLPLANE_<FLAG>.
func FromEnvironment(flag *pflag.Flag) {
	variable := "CONTROLPLANE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	flag.Annotations = map[string][]string{variableKey: {variable}}
}

func readEnvironment(flags *pflag.FlagSet) error {
	var firstErr error
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[variableKey] {
			value := strings.TrimSpace(os.Getenv(variable))
			if value == "" || flag.Changed || firstErr != nil {
				continue
			}
			if err := flags.Set(flag.Name, value); err != nil {
				firstErr = fmt.Errorf("%s: %w", variable, err)
			}
		}
	})
	return firstErr
}
