package verify

import (
	"context"
	"fmt"
	"net"
	"strconv"

	adminv3 "github.com/envoyproxy/go-control-plane/envoy/admin/v3"
	"google.golang.org/protobuf/encoding/protojson"
)

// Host is one instance as one Envoy sees it.
type Host struct {
	Checking, FailsCheck, Ejected bool
	Successes, Errors             uint64 // Requests, since Envoy learned of the instance.
}

// ReadHosts returns what the node's admin shows of each instance, by cluster and address.
func ReadHosts(ctx context.Context, origin, node string) (map[string]map[string]Host, error) {
	var clusters adminv3.Clusters
	err := withAdmin(ctx, origin, node, func(a admin) error {
		_, body, err := a.fetch("/clusters?format=json")
		if err != nil {
			return err
		}
		decoder := protojson.UnmarshalOptions{DiscardUnknown: true}
		if decoder.Unmarshal(body, &clusters) != nil {
			return fmt.Errorf("%s did not answer with Envoy's clusters", origin)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	all := map[string]map[string]Host{}
	for _, cluster := range clusters.GetClusterStatuses() {
		hosts := map[string]Host{}
		for _, status := range cluster.GetHostStatuses() {
			socket := status.GetAddress().GetSocketAddress()
			address := net.JoinHostPort(socket.GetAddress(), strconv.Itoa(int(socket.GetPortValue())))
			hosts[address] = hostOf(status)
		}
		all[cluster.GetName()] = hosts
	}
	return all, nil
}

func hostOf(status *adminv3.HostStatus) Host {
	health := status.GetHealthStatus()
	host := Host{
		Checking:   health.GetPendingActiveHc(),
		FailsCheck: health.GetFailedActiveHealthCheck(),
		Ejected:    health.GetFailedOutlierCheck(),
	}
	for _, stat := range status.GetStats() {
		switch stat.GetName() {
		case "rq_success":
			host.Successes = stat.GetValue()
		case "rq_error":
			host.Errors = stat.GetValue()
		}
	}
	return host
}
