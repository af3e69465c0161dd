package doctor_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/doctor"
)

// faults returns the text of each fault, by area.
func faults(s *sim.Site, process doctor.Process) map[string]string {
	checkup := doctor.Check(s.T.Context(), s.Controller, process)
	found := map[string]string{}
	for _, finding := range checkup.Findings {
		if finding.Level == api.Fault {
			found[finding.Area] += finding.Text
			assert.NotEmpty(s.T, finding.Remedy)
		}
	}
	assert.Equal(s.T, len(found) == 0, checkup.Healthy)
	return found
}

func TestEachFaultIsFoundInItsArea(t *testing.T) {
	for area, c := range map[string]struct {
		cause func(*sim.Site, *doctor.Process)
		text  string
	}{
		"server": {func(_ *sim.Site, p *doctor.Process) { p.Replicas.Problem = "no quorum" }, "no quorum"},
		"store": {func(s *sim.Site, _ *doctor.Process) {
			s.Store.OnWrite(func([]string) error { return errors.New("the disk is full") })
		}, "the disk is full"},
		"proxies": {func(s *sim.Site, _ *doctor.Process) { s.Proxy("b").Disconnect() }, "b is lost"},
		"admins":  {func(s *sim.Site, _ *doctor.Process) { s.Proxy("b").CutAdmin(true) }, "b: connection refused"},
		"probes":  {func(s *sim.Site, _ *doctor.Process) { s.Network.Break(sim.Blue, sim.Answers500) }, "answered 500"},
		"certificates": {func(_ *sim.Site, p *doctor.Process) {
			p.Certificates = []api.Certificate{{File: "api.crt", Expires: new(time.Now().Add(-time.Hour))}}
		}, "api.crt expired"},
	} {
		sim.Run(t, sim.Book, []string{"a", "b"}, func(t *testing.T, s *sim.Site) {
			var process doctor.Process
			assert.Empty(t, faults(s, process))

			c.cause(s, &process)
			found := faults(s, process)
			assert.Len(t, found, 1, found)
			assert.Contains(t, found[area], c.text)
		})
	}
}

func TestAProxyThatIsTooOldForAKeyIsNamed(t *testing.T) {
	sim.Run(t, sim.Book, []string{"old", "new", "unknown"}, func(t *testing.T, s *sim.Site) {
		for id, agent := range map[string]string{"old": "envoy/1.39.3", "new": "envoy/1.40.0"} {
			s.Proxy(id).Disconnect()
			s.Proxy(id).Agent = agent
			s.Proxy(id).Reconnect()
		}
		synctest.Wait()
		assert.Empty(t, faults(s, doctor.Process{}))

		s.MustApply(sim.Book + "    routes: [{match: {path: /a}, max_body: 1m}]")
		assert.Equal(t, map[string]string{"proxies": "old runs envoy/1.39.3, but max_body in book needs Envoy 1.40"}, faults(s, doctor.Process{}))
	})
}

func TestAnEnvoyThatIgnoresKeepaliveIsNamed(t *testing.T) {
	sim.Run(t, "edition: 2"+sim.Book, []string{"old"}, func(t *testing.T, s *sim.Site) {
		s.Proxy("old").Disconnect()
		s.Proxy("old").Agent = "envoy/1.36.2"
		s.Proxy("old").Reconnect()
		synctest.Wait()
		findings := doctor.Check(t.Context(), s.Controller, doctor.Process{}).Findings
		assert.Contains(t, fmt.Sprint(findings), "old runs envoy/1.36.2, which ignores the TCP keepalive of edge")
	})
}

func TestOnlyAServiceWithABackendIsAskedForVerify(t *testing.T) {
	const others = `  apex: {hosts: [apex.test], redirect: {host: book.test}}
  docs: {hosts: [docs.test], backends: {main: {static: ["10.0.3.1:80"]}}}
`
	sim.Run(t, sim.Book+others, []string{"a"}, func(t *testing.T, s *sim.Site) {
		findings := doctor.Check(t.Context(), s.Controller, doctor.Process{}).Findings
		assert.Contains(t, fmt.Sprint(findings), "the stage verified is not enabled for docs")
	})
}

func TestTheRemedyForAFailedOrderFitsItsCause(t *testing.T) {
	for problem, remedy := range map[string]string{
		"the CA says: timeout during connect (connection)": "port 80",
		"the CA says: too many certificates (rateLimited)": "rate limit",
		"dial tcp: connection refused":                     "acme.directory",
	} {
		sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
			cert := api.Certificate{Problem: problem, ACME: &api.ACMEStatus{Host: "shop.test", Failing: true}}
			checkup := doctor.Check(t.Context(), s.Controller, doctor.Process{Certificates: []api.Certificate{cert}})
			assert.Contains(t, fmt.Sprint(checkup.Findings), remedy)
		})
	}
}
