//go:build integrations

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Nacos has its gRPC port 1000 above its HTTP port. The namespace has no other use for these.
const nacosURL = "http://127.0.0.1:8848"

// nacos starts rnacos, an independent server of Nacos's protocol, and returns it with what calls its HTTP API.
func (s *site) nacos() (*process, func(method, query string)) {
	var server *process
	var startedAt time.Time
	var login struct{ AccessToken string }
	eventually(s.t, "Nacos takes a login", func() bool {
		if time.Since(startedAt) > patience/5 { // Now and then it starts without its user.
			if startedAt = time.Now(); server != nil {
				server.kill()
			}
			server = s.tool("rnacos", "", "RNACOS_SDK_HOST=127.0.0.1", "RNACOS_HTTP_PORT=8848", "RNACOS_GRPC_PORT=9848", "RNACOS_HTTP_CONSOLE_PORT=10848",
				"RNACOS_DATA_DIR="+s.t.TempDir(), "RNACOS_ENABLE_OPEN_API_AUTH=true", "RNACOS_INIT_ADMIN_USERNAME=ops", "RNACOS_INIT_ADMIN_PASSWORD=open-sesame",
				"RNACOS_NAMING_HEALTH_TIMEOUT_SECOND=1", "RNACOS_NAMING_INSTANCE_TIMEOUT_SECOND=3600", "RNACOS_API_LOGIN_ONE_MINUTE_LIMIT=1000")
		}
		time.Sleep(time.Second) // Paces the attempts, since Nacos limits logins.
		response, err := s.client.PostForm(nacosURL+"/nacos/v1/auth/login", url.Values{"username": {"ops"}, "password": {"open-sesame"}})
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return json.NewDecoder(response.Body).Decode(&login) == nil && login.AccessToken != ""
	})
	return server, func(method, query string) {
		request, _ := http.NewRequest(method, nacosURL+"/nacos/v1/ns/instance?accessToken="+login.AccessToken+"&serviceName=web&ip=127.0.0.1&"+query, nil)
		response, err := s.client.Do(request)
		require.NoError(s.t, err)
		defer response.Body.Close()
		reply, _ := io.ReadAll(response.Body)
		require.Equal(s.t, "ok", string(reply))
	}
}

func TestIntegrationNacos(t *testing.T) {
	s := newSite(t)
	s.instances(6)
	server, call := s.nacos()
	ours := func(instance string) string {
		return "ephemeral=false&namespaceId=prod&groupName=shop&port=" + port(s.address(instance))
	}
	call(http.MethodPost, ours("i0")+"&weight=1.5")
	call(http.MethodPost, ours("i1")+"&weight=0.5")
	call(http.MethodPost, ours("i2")+"&enabled=false")
	call(http.MethodPost, strings.Replace(ours("i5"), "false", "true", 1)) // It sends no heartbeat, and turns unhealthy.
	call(http.MethodPost, strings.Replace(ours("i3"), "shop", "other", 1))
	call(http.MethodPost, strings.Replace(ours("i4"), "prod", "staging", 1))

	s.write("right", "open-sesame\r\n")
	s.write("wrong", "guess")
	source := func(password string) string {
		return `nacos: {server: "` + nacosURL + `", service: web, group: shop, namespace: prod, username: ops, password_file: ` + password + "}"
	}
	s.serve(from(source("right"), source("wrong")))
	s.fleet("a")
	s.awaitAnswers("i0", "i1")
	assert.InDelta(t, 300, s.spread(400)["i0"], 4)
	eventually(t, "the wrong password shows", func() bool { return strings.Contains(s.side("green").Stale, "login") })
	assert.Zero(t, s.side("green").Instances)
	_, udp := s.server.sockets(t)
	assert.Zero(t, udp, "UDP ports")

	call(http.MethodPut, ours("i2")+"&enabled=true")
	call(http.MethodDelete, ours("i0"))
	s.awaitAnswers("i1", "i2")
	s.outlives(server, "", "i1", "i2")

	// It comes back without its instances, and they then register again.
	check := s.load("http://$main/", nil)
	_, call = s.nacos()
	eventually(t, "its empty answer is doubted", func() bool { return strings.Contains(s.side("blue").Stale, "suddenly lists 0 of its 2") })
	call(http.MethodPost, ours("i3"))
	s.awaitAnswers("i3")
	check()
}

// sockets returns how many sockets a process has open, and how many of those are UDP.
func (p *process) sockets(t *testing.T) (all, udp int) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	require.NoError(t, err)
	files, err := proc.FileDescriptorTargets()
	require.NoError(t, err)
	for _, file := range files {
		if strings.HasPrefix(file, "socket:") {
			all++
		}
	}

	system, err := procfs.NewDefaultFS()
	require.NoError(t, err)
	v4, err := system.NetUDP()
	require.NoError(t, err)
	v6, _ := system.NetUDP6() // The machine may have no IPv6.
	for _, socket := range append(v4, v6...) {
		if slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			udp++
		}
	}
	return all, udp
}

func TestIntegrationNacosThatIsDownCostsNoSockets(t *testing.T) {
	const backends, rounds = 10, 4
	s := newSite(t)

	// This port takes the place of Nacos's gRPC port, to count the attempts. It closes each connection.
	listener, err := net.Listen("tcp", "127.0.0.1:9858")
	require.NoError(t, err)
	defer listener.Close()
	var attempts atomic.Int32
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
			attempts.Add(1)
		}
	}()

	var sides []string
	for i := range backends {
		sides = append(sides, fmt.Sprintf(`side%d: {nacos: {server: "127.0.0.1:8858", service: web%[1]d}}`, i))
	}
	s.serve(from("static: [$blue]", "static: [$green]}, "+strings.TrimSuffix(strings.Join(sides, ", "), "}")))
	before, _ := s.server.sockets(t)

	eventually(t, "each backend has tried several times", func() bool {
		all, udp := s.server.sockets(t)
		require.Zero(t, udp, "UDP ports")
		require.LessOrEqual(t, all, before+backends, "sockets")
		return attempts.Load() >= backends*rounds
	})
	assert.Contains(t, s.side("side0").Stale, "gRPC port")
}
