//go:build integrations

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

func shell(t *testing.T, dir, script string) string {
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, output)
	return string(output)
}

func TestIntegrationThePackagesRunTheDemo(t *testing.T) {
	s := newSite(t)
	shell(t, "../..", "scripts/dist "+s.dir+" linux/"+runtime.GOARCH)
	shell(t, s.dir, "sha256sum --check SHA256SUMS; mkdir archive; tar -C archive --strip-components 1 -xf *.tar.gz --no-same-owner; dpkg-deb --fsys-tarfile *.deb | tar -x --no-same-owner")
	assert.Contains(t, s.read("usr/lib/systemd/system/controlplane.service"), "ExecStart=/usr/bin/controlplane serve")
	assert.Contains(t, s.read("usr/lib/systemd/system/controlplane-envoy.service"), "ExecStart=/usr/bin/controlplane envoy")
	assert.FileExists(t, filepath.Join(s.dir, "etc/controlplane/envoy-environment"))
	shell(t, s.dir, "bash -c '. usr/share/bash-completion/completions/controlplane; complete -p controlplane'")
	for i, program := range []string{"archive/controlplane", "usr/bin/controlplane"} {
		offset := 200 + 3*i
		demo := spawn(t, command(s.dir, nil, filepath.Join(s.dir, program), "demo", "--envoy", envoyBinary, "--port-offset", fmt.Sprint(offset)))
		t.Cleanup(func() { demo.stop(t) }) // Only a clean stop ends its Envoy.
		demo.awaitOutput(t, "The demo is up")
		assert.Contains(t, shell(t, s.dir, fmt.Sprintf("%s switch green --server 127.0.0.1:%d", program, 19000+offset)), "v2 verified")
	}
}

func TestIntegrationTheAlertsAreValidAndUseRealMetrics(t *testing.T) {
	s := newSite(t)
	s.install("site", certstest.NewCA(t).Issue(t, "site.test"))
	s.serve(`notify: [{url: "http://$team"}]` + strings.Replace(book, "address: $main}", "address: $main, tls: [{cert: site.crt, key: site.key}]}", 1))
	rules, err := os.ReadFile("../../deploy/prometheus/alerts.yaml")
	require.NoError(t, err)
	metrics := s.ok("GET /metrics").body
	for _, use := range regexp.MustCompile(`(controlplane_\w+)(?:\{(\w+)=~"(.*?)"\})?`).FindAllStringSubmatch(string(rules), -1) {
		assert.Regexp(t, `\n`+use[1]+`[ {]`, metrics)
		for value := range strings.FieldsFuncSeq(use[3], func(r rune) bool { return r == '|' }) {
			assert.Regexp(t, fmt.Sprintf(`\n%s\{.*%s="%s"`, use[1], use[2], value), metrics)
		}
	}
	assert.Contains(t, shell(t, ".", s.find("promtool")+" test rules testdata/alerts_test.yaml"), "SUCCESS")
}
