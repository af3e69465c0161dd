package envoy

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Find returns the path of Envoy's program: the one that is named, or $ENVOY_BIN, or envoy on PATH.
func Find(name string) (string, error) {
	path, err := exec.LookPath(cmp.Or(name, os.Getenv("ENVOY_BIN"), "envoy"))
	if err != nil {
		return "", fmt.Errorf("there is no Envoy to run: %w; put envoy on PATH, or name it with --envoy", err)
	}
	return path, nil
}

const noHotRestart = `a hot restart needs an Envoy that is started from the file of "controlplane bootstrap"`

// refusedArgs are the flags of Envoy that would undo the bootstrap, each with what to do instead.
var refusedArgs = map[string]string{
	"-c":                "the bootstrap is written for you; add to it with --config-yaml",
	"--config-path":     "the bootstrap is written for you; add to it with --config-yaml",
	"--service-node":    "use --node",
	"--service-cluster": "use --group",
	"--restart-epoch":   noHotRestart,
}

// CheckArgs refuses the flags that Envoy must not get.
func CheckArgs(args []string) error {
	for _, arg := range args {
		name, _, _ := strings.Cut(strings.Replace(arg, " ", "=", 1), "=") // Envoy takes "--flag value" as one argument too.
		if remedy, refused := refusedArgs[name]; refused {
			return fmt.Errorf("%s cannot be passed to Envoy: %s", name, remedy)
		}
	}
	return nil
}

// commandLine returns Envoy's arguments. Without hot restart, several Envoys on one machine need no base ids.
func commandLine(bootstrapFile string, args []string) []string {
	own := []string{"--config-path", bootstrapFile}
	// Envoy would log a deprecated field of each large regex at every change of the routes, and users cannot act on that.
	for _, flag := range []string{"--disable-hot-restart", "--skip-deprecated-logs"} {
		if !slices.Contains(args, flag) { // Envoy refuses a flag that is given twice.
			own = append(own, flag)
		}
	}
	if !slices.ContainsFunc(args, setsLogLevel) { // At its default it logs each extension that it has.
		own = append(own, "--log-level", "warn")
	}
	return append(own, args...)
}

func setsLogLevel(arg string) bool {
	return arg == "-l" || strings.HasPrefix(arg, "-l ") || strings.HasPrefix(arg, "--log-level")
}
