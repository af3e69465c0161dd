package nacos

import (
	"fmt"
	"math"
	"net"
	"strconv"

	"example.com/controlplane/internal/discovery"
)

// serviceInfo is a service's whole list, as a subscription's response and each push carry it.
type serviceInfo struct {
	Hosts       []host `json:"hosts"`
	LastRefTime int64  `json:"lastRefTime"` // When Nacos made the list, in milliseconds.
}

type host struct {
	InstanceID  string  `json:"instanceId"`
	IP          string  `json:"ip"`
	Port        int     `json:"port"`
	Weight      float64 `json:"weight"`
	Healthy     bool    `json:"healthy"`
	Enabled     bool    `json:"enabled"`
	ClusterName string  `json:"clusterName"`
}

func decodeServiceInfo(p *payload) (*serviceInfo, error) {
	var body struct {
		ServiceInfo *serviceInfo `json:"serviceInfo"`
	}
	if err := p.decodeBody(&body); err != nil {
		return nil, err
	}
	if body.ServiceInfo == nil {
		return nil, fmt.Errorf("the %.100q has no list of instances", p.kind)
	}
	return body.ServiceInfo, nil
}

// instances scales the weights, which are fractions in Nacos, so that the largest is 1000.
func instances(hosts []host) []discovery.Instance {
	largest := math.SmallestNonzeroFloat64
	for _, h := range hosts {
		largest = max(largest, h.Weight)
	}
	all := make([]discovery.Instance, len(hosts))
	for n, h := range hosts {
		i := discovery.Instance{
			ID:      h.InstanceID,
			Address: net.JoinHostPort(h.IP, strconv.Itoa(h.Port)),
			Zone:    h.ClusterName,
			Weight:  uint32(math.Round(max(h.Weight, 0) / largest * 1000)),
			Alive:   h.Healthy,
		}
		switch {
		case !h.Healthy:
			i.Unready = "Nacos lists it as unhealthy"
		case !h.Enabled:
			i.Unready = "Nacos lists it as disabled"
		case h.Weight <= 0:
			i.Unready = "its weight in Nacos is 0"
		}
		all[n] = i
	}
	return all
}
