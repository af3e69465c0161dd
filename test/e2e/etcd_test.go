package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// askEtcd calls etcd's own HTTP API.
func askEtcd(t testing.TB, client *http.Client, url, body string) string {
	response, err := client.Post(url, "application/json", strings.NewReader(body))
	require.NoError(t, err)
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", reply)
	return string(reply)
}

func base(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestAWrongWayToEtcdIsNamedAndWritesNothing(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.write("ca.crt", ca.CertPEM)
	s.write("other.crt", certstest.NewCA(t).CertPEM)
	config := ca.Trusted()
	config.Certificates = append(config.Certificates, s.install("own", ca.Issue(t, "etcd.test")).Certificate)
	s.tool("etcd", "--data-dir etcd --listen-client-urls https://$etcd --advertise-client-urls https://$etcd --listen-peer-urls http://$raft"+
		" --cert-file own.crt --key-file own.key --trusted-ca-file ca.crt --client-cert-auth").awaitOutput(t, "serving client")
	ask := func(path, body string, values ...any) string {
		return askEtcd(t, &http.Client{Transport: &http.Transport{TLSClientConfig: config}}, s.expand("https://$etcd/v3/")+path, fmt.Sprintf(body, values...))
	}
	ask("kv/put", `{"key": %q, "value": %q}`, base("/cp/newer/format"), base("3"))
	for _, user := range []string{"root", "cp"} {
		ask("auth/user/add", `{"name": %q, "password": "secret"}`, user)
		ask("auth/role/add", `{"name": %q}`, user)
		ask("auth/user/grant", `{"user": %q, "role": %[1]q}`, user)
	}
	ask("auth/role/grant", `{"name": "cp", "perm": {"permType": "READWRITE", "key": %q, "range_end": %q}}`, base("/cp/"), base("/cp0"))
	ask("auth/enable", "{}")

	const tls, user = " --etcd-ca ca.crt --etcd-cert own.crt --etcd-key own.key", " --etcd-user cp --etcd-password secret"
	const serve = "serve --http $api --xds $xds --etcd "
	attempts := map[string]*process{}
	for flags, want := range map[string]string{
		"$nowhere":                  "connection refused",
		"$nowhere" + user:           "connection refused",
		"http://$etcd":              "for https --etcd-ca",
		"$etcd --etcd-ca other.crt": "certificate signed by unknown authority",
		"$etcd --etcd-ca ca.crt":    "--etcd-cert and --etcd-key",
		"$etcd" + tls:               "asks for a user",
		"$etcd" + tls + user + "x":  `refuses the password of "cp"`,
		"$etcd" + tls + user:        "does not let this user read /controlplane/",
		"$etcd" + tls + user + " --etcd-prefix /cp/newer": "has the newer format 3",
	} {
		attempts[want+"\n"+flags] = s.start(serve + flags)
	}
	for attempt, p := range attempts {
		want, flags, _ := strings.Cut(attempt, "\n")
		assert.Equal(t, 1, p.wait(t), flags)
		assert.Contains(t, p.output(), want, flags)
		assert.NotContains(t, p.output(), "secret")
	}
	for _, flags := range []string{"ftp://$etcd", "http://$etcd" + tls, "$etcd --data x", "$etcd --etcd-user cp", "$etcd --lease 1s", "$etcd --etcd-prefix /"} {
		s.run(2, serve+flags)
	}
	assert.Contains(t, ask("auth/authenticate", `{"name": "root", "password": "secret"}`), `"revision":"2"`, "nothing was written")

	s.serve(book, "--etcd $etcd --etcd-prefix /cp/prod"+tls+user)
	s.fleet("a")
	s.ok(switchTo("green"))
}

func TestAnInstallationMovesToEtcdAndBack(t *testing.T) {
	c := newCluster(t, 1)
	c.api = "api"
	c.serve(book)
	c.fleet("a")
	c.token = c.createToken("ops --role admin")
	check := c.load("http://$main/", nil)
	for i, store := range []string{c.etcd(), "--data back"} {
		made := c.ok(switchTo(side(i)))
		history := c.ok("GET /releases").body + c.ok("GET /releases/latest/nodes").body
		c.run(0, "backup moving")
		require.Equal(t, 0, c.server.stop(t))
		c.run(0, "restore moving --after "+made.Version+" "+store)
		assert.Contains(t, c.run(3, "restore moving "+store), "already holds a database")
		c.serve("", store)
		assert.Equal(t, history, c.ok("GET /releases").body+c.ok("GET /releases/latest/nodes").body)
		c.awaitSync("a")
		assert.Equal(t, side(i), c.live())
	}
	assert.Equal(t, "v4", c.ok(switchTo("green")).Version)
	check()
}

func TestAHeartbeatWritesNothingToEtcd(t *testing.T) {
	c := replicated(t, 1, 2, registered)
	revision := func() string {
		return askEtcd(t, c.client, c.expand("http://$etcd0/v3/kv/range"), fmt.Sprintf(`{"key": %q}`, base("none")))
	}
	empty := revision()
	c.replicas[1].register("web", "blue", "")
	assert.NotEqual(t, empty, revision())
	eventually(t, "a hundred heartbeats leave etcd as it was", func() bool { // The registration's own writes may still be under way.
		before := revision()
		for i := range 100 {
			c.replicas[i%2].register("web", "blue", "")
		}
		return revision() == before
	})
}
