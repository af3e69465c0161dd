package spec

import "net/netip"

// IP returns the IP that the backends' certificate must hold, or false if sni is a name.
func (t UpstreamTLS) IP() (netip.Addr, bool) {
	ip, err := netip.ParseAddr(t.SNI)
	return ip, err == nil && ip.Zone() == ""
}

// ServerName returns the name to send in a handshake, or "". TLS allows no IP there.
func (t UpstreamTLS) ServerName() string {
	if _, isIP := t.IP(); isIP {
		return ""
	}
	return t.SNI
}
