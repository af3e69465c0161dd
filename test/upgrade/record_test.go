//go:build record

package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

var into = flag.String("into", "", "the folder of a new release, which holds listeners/*.yaml")

// TestRecord writes the fixtures of a new release. It never replaces a file.
func TestRecord(t *testing.T) {
	require.NotEmpty(t, *into, "name the folder with -into")
	dir := glob(t, *into)[0]

	for _, config := range glob(t, filepath.Join(dir, "listeners/*.yaml")) {
		stem := strings.TrimSuffix(config, ".yaml")
		s := newServer(t)
		s.start("--config", config)

		s.run("backup", "backup")
		create(t, stem+".backup", readFile(t, filepath.Join(s.dir, "backup")))

		listeners, err := json.MarshalIndent(s.listeners(), "", " ")
		require.NoError(t, err)
		create(t, stem+".json", listeners)
	}

	s := newServer(t)
	s.start("--config", filepath.Join(dir, "listeners/tls.yaml"))
	create(t, filepath.Join(dir, "openapi.json"), s.get(t, "/openapi.json"))
	create(t, filepath.Join(dir, "config.schema.json"), s.get(t, "/config/schema.json"))
	create(t, filepath.Join(dir, "metrics.txt"), []byte(strings.Join(s.metrics(t), "\n")+"\n"))
	create(t, filepath.Join(dir, "problems.txt"), problemCodes(t))
}

// problemCodes reads the codes from the source, since the OpenAPI document does not list them.
func problemCodes(t *testing.T) []byte {
	source := string(readFile(t, "../../internal/api/problem.go"))

	var lines []byte
	for _, match := range regexp.MustCompile(`Code = "(\w+)"`).FindAllStringSubmatch(source, -1) {
		code := api.Code(match[1])
		lines = fmt.Appendln(lines, code, code.Status())
	}
	require.NotEmpty(t, lines)
	return lines
}

func create(t *testing.T, path string, content []byte) {
	require.NoFileExists(t, path)
	require.NoError(t, os.WriteFile(path, content, 0o644))
}
