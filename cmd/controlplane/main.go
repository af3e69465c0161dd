// Controlplane moves an Envoy fleet's traffic from blue to green, and proves that it moved.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(cli.Run(ctx, version(), localCommands()...))
}

// localCommands returns the commands that need more than the API.
func localCommands() []*cobra.Command {
	return []*cobra.Command{
		serveCommand(), demoCommand(), envoyCommand(), bootstrapCommand(), standbyCommand(), validateCommand(), restoreCommand(),
	}
}

// stamp is set by a build that cannot see the repository.
var stamp string

// version is the tag or commit that Go stamped into the binary.
func version() string {
	if stamp != "" {
		return stamp
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	return info.Main.Version
}
