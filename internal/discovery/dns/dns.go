// Package dns finds instances by A, AAAA and SRV records. Go's own resolver
// does not say how long an answer lasts, so it is used only for the hosts file.
package dns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/miekg/dns"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
)

const (
	minTTL = time.Second
	// maxTTL is short because a long TTL promises nothing: Docker gives 600 s for a container that can be replaced at any time.
	maxTTL     = 5 * time.Second
	retryAfter = 2 * time.Second // After a failure, or an answer with no TTL of its own.
)

// Source asks the given servers, as host:port, or else those of /etc/resolv.conf.
type Source struct{ Servers []string }

// NewLookup returns the function that finds a backend's instances.
func (s Source) NewLookup(backend spec.Backend) discovery.Lookup {
	client := newClient()
	return func(ctx context.Context) ([]discovery.Instance, time.Duration, error) {
		l := &lookup{ctx: ctx, client: client, config: &dns.ClientConfig{}, servers: s.Servers, ttl: maxTTL}
		instances, err := l.instances(backend)
		if err != nil || len(instances) == 0 {
			return nil, retryAfter, err
		}
		return instances, max(l.ttl, minTTL), nil
	}
}

// lookup is one round of queries. It fails as a whole, so that no answer is partial.
type lookup struct {
	ctx     context.Context
	client  *client
	config  *dns.ClientConfig
	servers []string
	ttl     time.Duration // The shortest TTL of the answers so far.
}

func (l *lookup) instances(backend spec.Backend) (all []discovery.Instance, err error) {
	if backend.SRV != "" {
		return l.services(backend.SRV)
	}
	for _, target := range append(slices.Clip(backend.Static), backend.DNS) {
		if target == "" {
			continue
		}
		host, port, _ := net.SplitHostPort(target) // The config is valid.
		addresses, err := l.addresses(host)
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			all = append(all, discovery.Instance{ID: host, Address: net.JoinHostPort(address.String(), port)})
		}
	}
	return all, nil
}

func (l *lookup) services(name string) (all []discovery.Instance, err error) {
	records, err := l.search(name, dns.TypeSRV)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		service := record.(*dns.SRV)
		if service.Target == "." { // The target "." means that there is no such service.
			continue
		}
		addresses, err := l.addresses(service.Target)
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			all = append(all, discovery.Instance{
				ID:       service.Target,
				Address:  net.JoinHostPort(address.String(), strconv.Itoa(int(service.Port))),
				Weight:   uint32(service.Weight),
				Priority: service.Priority,
			})
		}
	}
	return all, nil
}

// hostsFile is a resolver that cannot reach a server, so it answers only from the hosts file.
var hostsFile = &net.Resolver{
	PreferGo: true,
	Dial:     func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported },
}

// addresses prefers IPv4: a host that has both kinds is one instance, and not every proxy has IPv6.
func (l *lookup) addresses(host string) (addresses []netip.Addr, err error) {
	for _, network := range []string{"ip4", "ip6"} {
		addresses, err = hostsFile.LookupNetIP(l.ctx, network, host) // The host may also be an IP address.
		if err == nil {
			l.ttl = min(l.ttl, retryAfter)
			return addresses, nil
		}
	}
	records, err := l.search(host, dns.TypeA, dns.TypeAAAA)
	for _, record := range records {
		if address, err := netip.ParseAddr(dns.Field(record, 1)); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses, err
}

// search tries each name of the search list, and for each name each type. It returns the first records that it finds.
func (l *lookup) search(name string, types ...uint16) ([]dns.RR, error) {
	if len(l.servers) == 0 {
		if err := l.readResolvConf(); err != nil {
			return nil, err
		}
	}

	for _, candidate := range l.config.NameList(name) {
		for _, kind := range types {
			answer, err := l.client.ask(l.ctx, l.servers, candidate, kind)
			if err != nil {
				return nil, fmt.Errorf("look up %s %s: %w", dns.TypeToString[kind], candidate, err)
			}
			for _, record := range answer { // The TTL of an alias counts too.
				l.ttl = min(l.ttl, time.Duration(record.Header().Ttl)*time.Second)
			}
			answer = slices.DeleteFunc(answer, func(r dns.RR) bool { return r.Header().Rrtype != kind })
			if len(answer) > 0 {
				return answer, nil
			}
		}
	}
	l.ttl = min(l.ttl, retryAfter)
	return nil, nil
}

func (l *lookup) readResolvConf() error {
	config, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return fmt.Errorf("%w; name a DNS server with serve --dns", err)
	}
	l.config = config
	for _, server := range config.Servers {
		l.servers = append(l.servers, net.JoinHostPort(server, config.Port))
	}
	return nil
}
