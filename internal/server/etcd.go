package server

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/replica"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// Etcd is the flags that name an installation in etcd.
type Etcd struct {
	URLs     []string
	Prefix   string
	CA       string
	Client   spec.Files
	User     string
	Password string
}

// members returns the URLs in full. A URL with no scheme gets https if a TLS flag is set, and otherwise http.
func (e Etcd) members() ([]*url.URL, error) {
	defaultScheme := "http"
	if e.CA != "" || e.Client.Cert != "" {
		defaultScheme = "https"
	}

	var members []*url.URL
	for _, text := range e.URLs {
		text = strings.TrimSuffix(strings.TrimSpace(text), "/")
		if !strings.Contains(text, "://") {
			text = defaultScheme + "://" + text
		}
		member, err := parseMember(text)
		if err != nil {
			return nil, err
		}

		ignoresTLSFlags := member.Scheme == "http" && defaultScheme == "https"
		mixesSchemes := len(members) > 0 && member.Scheme != members[0].Scheme
		if ignoresTLSFlags || mixesSchemes {
			return nil, api.BadRequest.Errorf("--etcd %q: with --etcd-ca, --etcd-cert or any https URL, all must be https", text)
		}
		members = append(members, member)
	}
	return members, nil
}

func parseMember(text string) (*url.URL, error) {
	member, err := url.Parse(text)
	if err != nil || member.User != nil { // The text may hold a password, so the message leaves it out.
		return nil, api.BadRequest.Errorf("--etcd takes URLs like https://etcd-1:2379, with no user or password in them")
	}

	isHTTP := member.Scheme == "http" || member.Scheme == "https"
	if !isHTTP || member.Hostname() == "" || member.Port() == "" || member.Path != "" {
		return nil, api.BadRequest.Errorf("--etcd %q is not a URL like https://etcd-1:2379", text)
	}
	return member, nil
}

// Dial connects, or says which flag to check. It writes nothing.
func (e Etcd) Dial(ctx context.Context) (*store.Etcd, error) {
	members, err := e.members()
	if err != nil {
		return nil, err
	}

	prefix := strings.TrimSuffix(strings.TrimSpace(e.Prefix), "/") + "/"
	o := store.EtcdOptions{User: e.User, Password: e.Password, Prefix: prefix}
	switch {
	case o.Prefix == "/":
		return nil, api.BadRequest.Errorf("--etcd-prefix needs a name, like /controlplane")
	case (e.User == "") != (e.Password == ""):
		return nil, api.BadRequest.Errorf("--etcd-user and --etcd-password go together")
	}

	for _, member := range members {
		o.URLs = append(o.URLs, member.String())
	}
	if members[0].Scheme == "https" {
		if o.TLS, err = certs.Client(e.CA, e.Client); err != nil {
			return nil, api.BadRequest.Errorf("--etcd-ca, --etcd-cert and --etcd-key: %v", err)
		}
	}
	return store.DialEtcd(ctx, o)
}

// peers fills in how the other replicas reach this one.
func (o Options) peers() (replica.Peers, error) {
	if o.Lease < 2*time.Second || o.Lease%time.Second != 0 {
		return replica.Peers{}, api.BadRequest.Errorf("--lease must be whole seconds, and at least 2s")
	}

	// A follower does not listen. Without this test, a mistake in --peer would show only when the replica is elected.
	xdsHost, _, _ := net.SplitHostPort(o.XDS)
	address := cmp.Or(o.Peer, net.JoinHostPort(xdsHost, "0"))
	listener, err := Listen("tcp", address, "--peer")
	if err != nil {
		return replica.Peers{}, err
	}
	defer listener.Close()

	advertise := o.advertisedAddress(listener.Addr().(*net.TCPAddr).IP)
	if _, err := url.Parse("https://" + advertise); err != nil {
		return replica.Peers{}, api.BadRequest.Errorf("--advertise %q is not a host, or host:port", o.Advertise)
	}
	return replica.Peers{Lease: o.Lease, Listen: address, Advertise: advertise}, nil
}

// advertisedAddress returns host:port. The port 0 stands for the port that --peer gets.
func (o Options) advertisedAddress(listenIP net.IP) string {
	var address string
	switch {
	case o.Advertise != "":
		address = o.Advertise
	case listenIP.IsUnspecified():
		address = o.ownHost()
	default:
		address = listenIP.String()
	}

	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), "0")
	}
	return address
}

// ownHost is the IP from which this machine reaches etcd, or else its name.
func (o Options) ownHost() string {
	members, _ := o.Etcd.members() // Dial reports a fault.
	for _, member := range members {
		conn, err := net.Dial("udp", member.Host) // This chooses a route, and sends nothing.
		if err != nil {
			continue
		}
		ip := conn.LocalAddr().(*net.UDPAddr).IP
		_ = conn.Close()
		if !ip.IsLoopback() {
			return ip.String()
		}
	}
	name, _ := os.Hostname()
	return name
}
