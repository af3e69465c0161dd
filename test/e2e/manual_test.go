//go:build integrations

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// notRun are the pages whose commands need more than a test can set up.
var notRun = map[string]string{
	"install":  "they need systemd, Docker or a whole cluster; the packages and the manifests have tests of their own",
	"pipeline": "they need two services and Prometheus, and pipeline_test.go runs them",
}

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// Each page's commands run as they stand, in order, on a machine of their own. testdata/manual.sh plays the reader.
func TestIntegrationTheManualsExamplesWork(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	reader, err := os.ReadFile("testdata/manual.sh")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	examples, err := filepath.Abs("../../deploy/examples")
	require.NoError(t, err)
	t.Parallel()
	for _, file := range append(pages, "../../README.md") {
		name := strings.TrimSuffix(filepath.Base(file), ".md")
		t.Run(name, func(t *testing.T) {
			s, script, shown := newSite(t), "", ""
			page, err := os.ReadFile(file)
			require.NoError(t, err)
			for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(string(page), -1) {
				checkLink(t, file, link[1], link[2])
			}
			for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
				switch language, text := block[1], block[2]; {
				case language == "yaml" && strings.Contains(text, "services:"):
					s.write("shown.yaml", text)
					s.run(0, "validate --skip-certs -f shown.yaml")
				case language == "sh":
					script += before(text) + text
				case language == "console":
					script += before(text)
					for line := range strings.Lines(text) {
						if command, is := strings.CutPrefix(line, "$ "); is {
							script += command
						} else {
							shown += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")
						}
					}
					shown += "(?s:.*)" // Other blocks may print before the next of this kind.
				}
			}
			if script == "" || notRun[name] != "" {
				return
			}
			ca := certstest.NewCA(t)
			s.write("ca.crt", ca.CertPEM)
			s.install("server", ca.Issue(t, "cp.internal"))
			env := []string{"PAGE=" + name, "BINARY=" + binary, "ENVOY_BIN=" + envoyBinary, "ETCD=" + s.find("etcd"), "IP=" + s.find("ip")}
			env = append(env, "EXAMPLES="+examples, "PEBBLE="+s.find("pebble"))
			shell := spawn(t, command(s.dir, env, "unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--map-root-user", "bash", "-ec", string(reader)+script))
			require.Zero(t, shell.wait(t))
			assert.Regexp(t, shown, shell.output())
		})
	}
}

// before lets the reader act ahead of a block, which it knows by its first line.
func before(block string) string {
	first, _, _ := strings.Cut(block, "\n")
	return fmt.Sprintf("before '%s'\n", strings.ReplaceAll(first, "'", ""))
}

func checkLink(t *testing.T, from, path, anchor string) {
	if path != "" {
		from = filepath.Join(filepath.Dir(from), path)
	}
	_, err := os.Stat(from)
	if content, _ := os.ReadFile(from); assert.NoError(t, err) && anchor != "" {
		assert.Regexp(t, "(?im)^#+ "+strings.ReplaceAll(anchor, "-", ".{1,2}")+"$", string(content), "%s#%s", path, anchor)
	}
}
