package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

// The test plays the kubelet: it runs the container's command, and sends it SIGTERM.
func TestFieldAStoppedPodLosesNoRequest(t *testing.T) {
	manifest, err := os.ReadFile("../../deploy/kubernetes/envoy.yaml")
	require.NoError(t, err)
	assert.Contains(t, string(manifest), "externalTrafficPolicy: Local")
	var workload struct {
		Spec struct {
			Template struct {
				Spec struct {
					Grace      int `yaml:"terminationGracePeriodSeconds"`
					Containers []struct {
						Command   []string
						Lifecycle struct {
							PreStop struct{ Sleep struct{ Seconds int } } `yaml:"preStop"`
						}
					}
				}
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(manifest, &workload))
	pod := workload.Spec.Template.Spec
	container := pod.Containers[0]

	s := newSite(t)
	s.serve(book)
	s.write("token", s.createToken("envoy --role proxy --group default"))
	here := strings.NewReplacer("$(POD)", "a", "controlplane.edge.svc:18000", "$xds", "0.0.0.0:19901", "$admin_a", "/token/token", "token")
	require.Equal(t, "controlplane", container.Command[0])
	args := strings.Fields(s.expand(here.Replace(strings.Join(container.Command[1:], " "))))
	proxy := spawn(t, command(s.dir, []string{"ENVOY_BIN=" + envoyBinary, "TMPDIR=" + s.shortTempDir()}, binary, args...))
	s.ok("GET /releases/latest?wait=last")

	finish := s.slowRequest()
	proxy.signal(syscall.SIGTERM)
	s.awaitRefusing("main")
	assert.Equal(t, "done", finish())
	assert.Zero(t, proxy.wait(t))
	assert.Empty(t, s.roster())

	_, limit, _ := strings.Cut(strings.Join(args, " "), "--drain-timeout ")
	drain, err := time.ParseDuration(strings.Split(limit, " ")[0])
	require.NoError(t, err)
	assert.Greater(t, pod.Grace, container.Lifecycle.PreStop.Sleep.Seconds+int(drain.Seconds()), "or the kubelet kills it in mid-drain")
}
