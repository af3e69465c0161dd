package kubernetes

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
)

// laggingServer is a simulated API server whose cache is behind etcd. Only a list with no resourceVersion gets the newest state.
// It sends each request for a list on lists, and ends a watch as too old when expire gets a value.
func laggingServer(t *testing.T, lists chan<- string, expire <-chan struct{}) (kubeconfig string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		forPods := strings.HasSuffix(r.URL.Path, "/pods")
		w.Header().Set("Content-Type", "application/json")

		if query.Has("watch") {
			assert.False(t, query.Has("sendInitialEvents"), "a streaming list")
			assert.Equal(t, "9", query.Get("resourceVersion"), "where a watch starts")
			if forPods {
				<-r.Context().Done()
				return
			}
			select {
			case <-r.Context().Done():
			case <-expire:
				fmt.Fprint(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`)
			}
			return
		}

		version, ip := "9", "10.0.0.9"
		if query.Get("resourceVersion") != "" {
			version, ip = "1", "10.0.0.1"
		}
		if forPods {
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": %q}}`, version)
		} else {
			fmt.Fprintf(w, `{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSliceList", "metadata": {"resourceVersion": %q}, "items": [
				{"metadata": {"name": "web"}, "addressType": "IPv4", "ports": [{"port": 80}], "endpoints": [{"addresses": [%q]}]}]}`, version, ip)
		}
		lists <- filepath.Base(r.URL.Path) + " at " + version
	}))
	t.Cleanup(server.Close)

	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	content := `{clusters: [{name: k, cluster: {server: "` + server.URL + `"}}], contexts: [{name: k, context: {cluster: k}}], current-context: k}`
	require.NoError(t, os.WriteFile(kubeconfig, []byte(content), 0o600))
	return kubeconfig
}

// A restart, a new leader and a failure each start a new informer.
func TestNoListComesFromALaggingCache(t *testing.T) {
	lists := make(chan string, 10)
	expire := make(chan struct{}, 1)
	source := &Source{Kubeconfig: laggingServer(t, lists, expire)}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	answers := make(chan []discovery.Instance, 10)
	backend := spec.Backend{Kubernetes: &spec.Kubernetes{Namespace: "shop", Service: "web"}}
	go source.Watch(ctx, backend, func(instances []discovery.Instance, _ error) { answers <- instances })
	require.Equal(t, []discovery.Instance{{Address: "10.0.0.9:80"}}, <-answers)
	assert.ElementsMatch(t, []string{"endpointslices at 9", "pods at 9"}, []string{<-lists, <-lists})

	expire <- struct{}{}
	assert.Equal(t, "endpointslices at 9", <-lists, "the list after a watch has expired")
}
