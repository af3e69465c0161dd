//go:build integrations

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"example.com/controlplane/internal/certs/certstest"
)

// kubernetes is a real Kubernetes API server. It has no kubelet and no controllers, so the test writes what they would.
type kubernetes struct {
	*process
	site *site
	// The names of its own address and of the address at which it finds etcd.
	name, etcd string
}

// kubernetes starts etcd and the API server, installs the server's manifests, and writes a kubeconfig with their account's token.
func (s *site) kubernetes() *kubernetes {
	s.install("kube", certstest.NewCA(s.t).Issue(s.t))
	s.write("tokens", "admin-token,admin,1,system:masters\n")
	s.tool("etcd", "--data-dir etcd --listen-client-urls http://$etcd --advertise-client-urls http://$etcd --listen-peer-urls http://$etcd_peer")
	k := &kubernetes{site: s, name: "kube", etcd: "etcd"}
	k.start()
	k.install("controlplane.yaml", "edge")
	var issued struct{ Status struct{ Token string } }
	_, reply := k.try(http.MethodPost, "/api/v1/namespaces/edge/serviceaccounts/controlplane/token", "{}")
	require.NoError(s.t, json.Unmarshal(reply, &issued))
	s.write("kubeconfig", s.expand(`{clusters: [{name: k, cluster: {server: "https://$kube", insecure-skip-tls-verify: true}}],
  users: [{name: k, user: {token: `+issued.Status.Token+`}}], contexts: [{name: k, context: {cluster: k, user: k}}], current-context: k}`))
	return k
}

// install applies a file of manifests. With no controller to do so, it also asks whether their pods would be admitted.
func (k *kubernetes) install(file, namespace string) {
	content, err := os.ReadFile("../../deploy/kubernetes/" + file)
	require.NoError(k.site.t, err)
	for text := range strings.SplitSeq(string(content), "\n---\n") {
		var object struct {
			APIVersion string `yaml:"apiVersion"`
			Kind       string
			Metadata   struct{ Name string }
			Spec       struct{ Template struct{ Spec map[string]any } }
		}
		require.NoError(k.site.t, yaml.Unmarshal([]byte(text), &object))
		path := fmt.Sprintf("/apis/%s/namespaces/%s/%ss/%s", object.APIVersion, namespace, strings.Replace(strings.ToLower(object.Kind), "policy", "policie", 1), object.Metadata.Name)
		if path = strings.Replace(path, "/apis/v1/", "/api/v1/", 1); object.Kind == "Namespace" {
			path = "/api/v1/namespaces/" + object.Metadata.Name
		}
		if k.apply(path, text); object.Kind != "StatefulSet" {
			continue
		}
		pod := object.Spec.Template.Spec
		if pod["volumes"] == nil {
			pod["volumes"] = []any{map[string]any{"name": "data", "persistentVolumeClaim": map[string]any{"claimName": "data"}}}
		}
		spec, _ := json.Marshal(pod)
		k.apply("/api/v1/namespaces/edge/pods/"+object.Metadata.Name, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: %s}", object.Metadata.Name, spec))
	}
}

func (k *kubernetes) start(flags ...string) {
	k.process = k.site.tool("kube-apiserver", "--etcd-servers http://$"+k.etcd+" --bind-address 127.0.0.1 --advertise-address 198.51.100.1 --secure-port "+port(k.site.address(k.name))+
		" --tls-cert-file kube.crt --tls-private-key-file kube.key --token-auth-file tokens --authorization-mode RBAC --disable-admission-plugins ServiceAccount"+
		" --service-account-issuer https://kube.test --service-account-key-file kube.crt --service-account-signing-key-file kube.key --service-cluster-ip-range 192.0.2.0/24 "+strings.Join(flags, " "))
	eventually(k.site.t, "Kubernetes is ready", func() bool { status, _ := k.try(http.MethodGet, "/readyz", ""); return status == http.StatusOK })
}

func (k *kubernetes) try(method, path, body string) (int, []byte) {
	request, _ := http.NewRequest(method, "https://"+k.site.address(k.name)+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer admin-token")
	if request.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return response.StatusCode, reply
}

// apply creates or replaces an object, and returns its UID.
func (k *kubernetes) apply(path, object string) string {
	status, reply := k.try(http.MethodPatch, path+"?fieldManager=test&force=true&fieldValidation=Strict", object)
	require.Equal(k.site.t, 2, status/100, "%s", reply)
	var applied struct{ Metadata struct{ UID string } }
	require.NoError(k.site.t, json.Unmarshal(reply, &applied))
	return applied.Metadata.UID
}

func (k *kubernetes) slice(name string, endpoints ...string) {
	k.apply("/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices/"+name, fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
  metadata: {name: %s, labels: {kubernetes.io/service-name: web}}, ports: [{name: metrics, port: 9}, {name: http, port: %s}], endpoints: [%s]}`,
		name, port(k.site.address("hosts")), strings.Join(endpoints, ", ")))
}

func TestIntegrationKubernetes(t *testing.T) {
	const a, b, c, d = "198.51.100.11", "198.51.100.12", "198.51.100.13", "198.51.100.14"
	s := newSite(t)
	s.hosts(a, b, c, d)
	k := s.kubernetes()
	k.apply("/api/v1/namespaces/shop", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: web-a}, "
	uid := k.apply("/api/v1/namespaces/shop/pods/web-a", pod+"spec: {containers: [{name: app, image: app}]}}")
	k.apply("/api/v1/namespaces/shop/pods/web-a/status", pod+"status: {containerStatuses: [{name: app, image: app, imageID: app, ready: true, restartCount: 3, state: {running: {}}}]}}")
	endpoint := func(ip, conditions string) string {
		return fmt.Sprintf("{addresses: [%s], conditions: {%s}}", ip, conditions)
	}
	k.slice("web-1", "{addresses: ["+a+"], targetRef: {kind: Pod, name: web-a, uid: "+uid+"}}", endpoint(b, "ready: false"))
	k.slice("web-2", endpoint(c, "ready: true, serving: true"), endpoint(d, "ready: true, serving: true, terminating: true"))

	s.serve(from("kubernetes: {namespace: shop, service: web, port: http}", "kubernetes: {namespace: shop, service: web, port: htp}"), "--kubeconfig kubeconfig")
	eventually(t, "the missing role shows", func() bool { return strings.Contains(s.side("blue").Stale, "forbidden") })
	k.install("discovery.yaml", "shop")
	k.install("envoy.yaml", "edge")
	s.fleet("a")
	s.awaitAnswers(a, c)
	eventually(t, "the pod is shown", func() bool { return s.endpoint(a).Restarts != nil })
	assert.Regexp(t, uid+` .* 3 `, s.run(0, "endpoints"))
	assert.Equal(t, "Kubernetes lists it as terminating", s.endpoint(d).Reason)
	eventually(t, "the wrong port shows", func() bool { return strings.Contains(s.side("green").Stale, `"metrics" (9)`) })

	// What a preStop hook does.
	hook := s.start("await retired " + c)
	k.slice("web-1", endpoint(a, ""), endpoint(b, "ready: true"))
	s.awaitAnswers(a, b, c)
	assert.Empty(t, hook.output())
	k.slice("web-2", endpoint(c, "ready: false, serving: true, terminating: true"))
	require.Zero(t, hook.wait(t))
	assert.NotContains(t, s.spread(30), c)

	s.outlives(k.process, "--kubeconfig kubeconfig", a, b)
	k.start()
	k.slice("web-1", endpoint(d, ""))
	s.awaitAnswers(d)
}

func TestIntegrationKubernetesNeverGoesBackToAnOlderList(t *testing.T) {
	const removed, current = "198.51.100.21", "198.51.100.22"
	s := newSite(t)
	s.hosts(removed, current)
	k := s.kubernetes()
	k.apply("/api/v1/namespaces/shop", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	k.slice("web-1", "{addresses: ["+removed+"]}")

	// A second API server loses etcd, so its cache stays as it is.
	link := s.link("etcd_link", "etcd", nil)
	lagging := &kubernetes{site: s, name: "lagging", etcd: "etcd_link"}
	lagging.start("--request-timeout 3s")
	hasRemovedPod := func() bool {
		_, list := lagging.try(http.MethodGet, "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices?resourceVersion=0", "")
		return strings.Contains(string(list), removed)
	}
	eventually(t, "the second API server has its cache", hasRemovedPod)
	link.cut(true)
	k.slice("web-1", "{addresses: ["+current+"]}")

	serveFrom := func(k *kubernetes, config string) {
		s.write("kubeconfig", s.expand(`{clusters: [{name: k, cluster: {server: "https://$`+k.name+`", insecure-skip-tls-verify: true}}],
  users: [{name: k, user: {token: admin-token}}], contexts: [{name: k, context: {cluster: k, user: k}}], current-context: k}`))
		s.serve(config, "--kubeconfig kubeconfig")
	}
	serveFrom(k, from("kubernetes: {namespace: shop, service: web, port: http}", "static: [$green]"))
	s.fleet("a")
	s.awaitAnswers(current)

	s.server.stop(t)
	require.True(t, hasRemovedPod())
	serveFrom(lagging, "")
	eventually(t, "the list has ended", func() bool { return !strings.Contains(s.side("blue").Stale, "has not answered") })
	require.Empty(t, s.endpoint(removed).Address)
	assert.Contains(t, s.side("blue").Stale, "watch the EndpointSlices of shop/web")
	s.awaitSync("a")
	s.awaitAnswers(current)
}
