package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/controlplane/internal/api"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup [FILE]",
		Short:   "Save the state, the history and the tokens' hashes",
		GroupID: Operate,
		Args:    cobra.MaximumNArgs(1),
		Long: `Save the state, the history and the tokens' hashes, while the server runs. With no FILE, or with -,
the backup goes to the standard output. It holds no private key. "controlplane restore" reads it.`,
		Example: "  controlplane backup controlplane.backup",
	}

	return remote(cmd, func(s session) error {
		name := s.arg()
		piped := name == "" || name == "-"
		if piped && term.IsTerminal(int(os.Stdout.Fd())) {
			return api.BadRequest.Errorf("a backup is not text; name a file, or redirect the output")
		}
		data, err := s.client.Backup(s.ctx)
		if err != nil {
			return err
		}
		if piped {
			_, err := cmd.OutOrStdout().Write(data)
			return err
		}

		// An older backup of the same name is replaced only when the new one is complete.
		if err := renameio.WriteFile(name, data, 0o600, renameio.WithTempDir(filepath.Dir(name))); err != nil {
			return fmt.Errorf("write %s: %w", name, err)
		}
		return s.show(map[string]any{"file": name, "bytes": len(data)}, func() { s.linef("Wrote %s (%d bytes).", name, len(data)) })
	})
}
