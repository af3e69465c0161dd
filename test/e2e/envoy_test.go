package e2e

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// envoy is a real Envoy. Those of one group share their listeners' ports.
type envoy struct {
	*process
	site *site
	id   string
}

// envoy starts a proxy from the file that "bootstrap" prints for these flags.
func (s *site) envoy(id string, flags ...string) *envoy {
	if !strings.Contains(strings.Join(flags, " "), "--xds ") {
		flags = append(flags, "--xds", s.xds)
	}
	s.write(id+".yaml", s.run(0, "bootstrap --node "+id+" --admin $admin_"+id+" "+strings.Join(flags, " ")))
	return s.startEnvoy(id)
}

// startEnvoy starts a proxy from the file NAME.yaml, whose admin is at $admin_NAME.
func (s *site) startEnvoy(id string) *envoy {
	e := &envoy{site: s, id: id, process: spawn(s.t, command(s.dir, nil, envoyBinary, "--config-path", id+".yaml",
		"--config-yaml", "layered_runtime: {layers: [{name: admin, admin_layer: {}}]}",
		"--concurrency", "1", "--disable-hot-restart", "--log-level", "warn", "--file-flush-interval-msec", "20"))}
	eventually(s.t, id+" has its admin", func() bool { _, err := e.try(http.MethodGet, "/ready"); return err == nil })
	return e
}

func (e *envoy) try(method, path string) (string, error) {
	request, err := http.NewRequest(method, "http://"+e.site.address("admin_"+e.id)+path, nil)
	if err != nil {
		return "", err
	}
	response, err := e.site.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return strings.TrimSpace(string(body)), err
}

func (e *envoy) admin(path string) string {
	body, err := e.try(http.MethodGet, path)
	require.NoError(e.site.t, err)
	return body
}

// stat adds up Envoy's own figures whose names match a regular expression.
func (e *envoy) stat(pattern string) (sum int) {
	stats := e.admin("/stats?filter=" + pattern)
	require.NotEmpty(e.site.t, stats, "no stat matches %s, so its sum would say nothing", pattern)
	for line := range strings.Lines(stats) {
		value, _ := strconv.Atoi(strings.TrimSpace(line[strings.LastIndex(line, " "):]))
		sum += value
	}
	return sum
}

// isAtLeast reports whether this is Envoy 1.minor or later.
func (e *envoy) isAtLeast(minor int) bool {
	version := regexp.MustCompile(`"version": "\w*/1\.(\d+)\.`).FindStringSubmatch(e.admin("/server_info"))
	require.NotNil(e.site.t, version)
	own, _ := strconv.Atoi(version[1])
	return own >= minor
}

func (e *envoy) routes() string { return e.admin("/config_dump?resource=dynamic_route_configs") }

// withRegex makes a service's route one that [envoy.rejectRoutes] works on.
const withRegex = `    envoy: {route: {match: {safe_regex: {regex: "/[a-z]*"}}}}
`

// rejectRoutes makes this Envoy alone NACK each changed route table that has a regular expression.
func (e *envoy) rejectRoutes(reject bool) {
	limit := map[bool]string{true: "1", false: "100"}[reject]
	body, err := e.try(http.MethodPost, "/runtime_modify?re2.max_program_size.error_level="+limit)
	require.NoError(e.site.t, err)
	require.Equal(e.site.t, "OK", body)
}
