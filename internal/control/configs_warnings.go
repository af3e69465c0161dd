package control

import (
	"log/slog"

	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// warningLines returns a config's warnings as a diff or a receipt shows them.
func warningLines(warnings spec.Problems) []string {
	var lines []string
	for _, warning := range warnings {
		lines = append(lines, warning.String())
	}
	return lines
}

// logStoredWarnings is for a start with no file. An earlier version may have stored the config without a word.
func (c *Configs) logStoredWarnings() {
	if config := c.releaser.writer.Head().Config; config != nil {
		logWarnings(c.log, "the stored config has a warning", config.Warnings(snapshot.CheckEffects))
	}
}

func logWarnings(log *slog.Logger, message string, warnings spec.Problems) {
	for _, line := range warningLines(warnings) {
		log.Warn(message, "warning", line)
	}
}
