package standby

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"example.com/controlplane/internal/snapshot"
)

const (
	fileName = "standby.json"
	format   = 1
)

// errForeignCopy marks a copy of another group or of a newer format. This standby must neither serve nor overwrite it.
var errForeignCopy = errors.New("give this standby another --dir")

// copyFile is the copy on disk. It holds the group's private keys.
type copyFile struct {
	Format   int             `json:"format"`
	Group    string          `json:"group"`
	Checksum string          `json:"sha256"`
	View     json.RawMessage `json:"view"`
}

// saveCopy checks a view that the server sent as JSON, and replaces the file with it in one atomic step.
func saveCopy(dir, group string, data []byte) (*snapshot.View, error) {
	view, err := decodeView(data)
	if err != nil {
		return nil, err
	}

	text, err := json.Marshal(copyFile{Format: format, Group: group, Checksum: checksum(data), View: data})
	if err != nil {
		return nil, err
	}

	path := filepath.Join(dir, fileName)
	if err := renameio.WriteFile(path, text, 0o600, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(dir)); err != nil {
		return nil, err
	}
	return view, nil
}

func loadCopy(dir, group string) (*snapshot.View, error) {
	path := filepath.Join(dir, fileName)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}

	var stored copyFile
	err = json.Unmarshal(text, &stored)
	switch {
	case stored.Format > format: // First, because the other fields of a newer format may not decode.
		return nil, fmt.Errorf("%s has the newer format %d; use the controlplane that wrote it, or %w", path, stored.Format, errForeignCopy)
	case err != nil || stored.Checksum != checksum(stored.View):
		return nil, fmt.Errorf("%s is damaged", path)
	case stored.Group != group:
		return nil, fmt.Errorf("%s is the copy of the group %q; %w", path, stored.Group, errForeignCopy)
	}
	return decodeView(stored.View)
}

func decodeView(data []byte) (*snapshot.View, error) {
	var view snapshot.View
	if err := json.Unmarshal(data, &view); err != nil {
		return nil, err
	}

	for _, resourceType := range snapshot.Types {
		if view.Types[resourceType] == nil {
			return nil, errors.New("the copy is not a whole set")
		}
	}
	return &view, nil
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
