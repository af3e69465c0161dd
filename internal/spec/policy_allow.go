package spec

import (
	"net/netip"
	"strings"
)

// maxNetworks is the limit on the entries of one allow or deny. Envoy tries them in turn, and each route holds a copy.
const maxNetworks = 1000

// mappedBits is the length of ::ffff:0:0/96, in which IPv6 holds the IPv4 addresses.
const mappedBits = 96

// ParseNetwork reads an entry of allow or deny: a CIDR, or one IP. IPv4 in its IPv6 form comes back as IPv4.
func ParseNetwork(text string) (netip.Prefix, bool) {
	network, err := netip.ParsePrefix(text)
	if err != nil {
		ip, err := netip.ParseAddr(text)
		if err != nil || ip.Zone() != "" {
			return netip.Prefix{}, false
		}
		network = netip.PrefixFrom(ip, ip.BitLen())
	}
	if network.Addr().Is4In6() && network.Bits() >= mappedBits {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappedBits)
	}
	return network, true
}

// MappedNetwork returns the IPv6 form of an IPv4 network.
func MappedNetwork(network netip.Prefix) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom16(network.Addr().As16()), network.Bits()+mappedBits)
}

func normalNetwork(text string) string {
	network, ok := ParseNetwork(text)
	switch {
	case !ok:
		return strings.ToLower(text)
	case network.IsSingleIP():
		return network.Addr().String()
	}
	return network.String()
}

// networks checks the list of allow or deny.
func (v *validator) networks(field string, entries []string, optOut string) {
	switch {
	case entries != nil && len(entries) == 0:
		v.Addf(field, "is an empty list, which could mean everyone or no one; list IPs or CIDRs, or write %s", optOut)
	case len(entries) > maxNetworks:
		v.Addf(field, "has more than the limit of %d entries", maxNetworks)
	case len(entries) == 1 && entries[0] == optOut:
	default:
		for i, entry := range entries {
			v.network(item(field, i), entry, optOut)
		}
	}
}

func (v *validator) network(field, text, optOut string) {
	network, ok := ParseNetwork(text)
	switch {
	case text == optOut:
		v.Addf(field, "%s switches the rule off, so it cannot go with other entries", optOut)
	case text == AllowAll || text == DenyNone:
		v.Addf(field, "to keep every client out, write deny: [0.0.0.0/0, \"::/0\"]; allow alone keeps out all that it does not list")
	case !ok:
		v.Addf(field, "%q is not an IP address or a CIDR, like 10.0.0.0/8 or 2001:db8::/32; to switch the rule off, write %s", text, optOut)
	case network != network.Masked():
		v.Addf(field, "%s has bits beyond its prefix; write %s for the network, or %s for one address", text, network.Masked(), network.Addr())
	}
}
