package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

func TestDoctorNamesEachFaultWithItsRemedy(t *testing.T) {
	s := newSite(t)
	finds := func(pattern string) {
		t.Helper()
		assert.Regexp(t, `(?m)^fault +`+pattern, s.run(1, "doctor"))
	}
	finds(`server +no answer.*\n +Start the server`)
	s.serve("")
	finds(`server +there is no config.*\n +Run "controlplane apply`)

	s.install("site", certstest.NewCA(t).Issue(t, "site.test"))
	config := strings.Replace(book, "address: $main}", "address: $main}, {name: tls, address: $tls, tls: [{cert: site.crt, key: site.key}]}", 1) + withRegex
	s.apply(200, config, noWait)
	finds(`proxies +0 are connected.*\n +Start Envoy`)
	envoys := s.fleet("a", "b")
	healthy := s.run(0, "doctor")
	assert.Equal(t, 8+1, strings.Count("\n"+healthy, "\nok "), "each area, and the advice on editions: %s", healthy)
	assert.Contains(t, s.run(0, "doctor --json"), `"healthy": true`)

	s.blue.status.Store(500)
	finds(`probes +book through a: .*500.*\n +Check that the backend`)
	s.blue.status.Store(0)
	require.NoError(t, os.Remove(filepath.Join(s.dir, "site.key")))
	s.server.awaitOutput(t, "not usable")
	finds(`certificates +site.crt is not usable.*\n +Put a good`)

	envoys[0].rejectRoutes(true)
	s.call(422, switchTo("green", "wait=last", "on_failure=hold"))
	finds(`proxies +a rejects rds: .*RE2`)
	finds(`releases +the newest, v2, is rejected`)
	envoys[1].kill()
	s.awaitLost("b")
	finds(`proxies +b is lost.*\n.*nodes forget`)
}

func TestDoctorFindsWrongAddressesAndEmptyBackends(t *testing.T) {
	s := newSite(t)
	s.serve(strings.Replace(registered, "$proxies", `admin: "http://$nowhere", traffic: "http://$blue"`, 1))
	s.envoy("a")
	s.awaitSync("a")
	report := s.run(1, "doctor")
	assert.Regexp(t, `fault +admins +a: .*refused.*\n +Check proxies.admin`, report)
	assert.Regexp(t, `fault +probes +book through a: .*names no proxy.*\n +Check proxies.traffic`, report)
	assert.Regexp(t, `fault +sources +blue of book has traffic, and no ready instance`, report)
}
