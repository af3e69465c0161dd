package server

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
)

// IsLoopback reports whether only this machine can reach host:port.
func IsLoopback(address string) bool {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	return err == nil && resolved.IP.IsLoopback()
}

func (o Options) validate() error {
	_, httpErr := net.ResolveTCPAddr("tcp", o.HTTP)
	_, xdsErr := net.ResolveTCPAddr("tcp", o.XDS)
	isBadDNS := func(server string) bool {
		_, err := netip.ParseAddrPort(server)
		return err != nil
	}
	isStrongToken := len(o.AdminToken) >= access.MinAdminToken && len(strings.Fields(o.AdminToken)) == 1

	switch {
	case httpErr != nil || o.HTTP == "":
		return api.BadRequest.Errorf("--http %q is not an address like 127.0.0.1:19000", o.HTTP)
	case xdsErr != nil || o.XDS == "":
		return api.BadRequest.Errorf("--xds %q is not an address like 127.0.0.1:18000", o.XDS)
	case slices.ContainsFunc(o.DNS, isBadDNS):
		return api.BadRequest.Errorf("--dns takes addresses like 10.0.0.2:53")
	case o.EmptyGracePeriod < 0:
		return api.BadRequest.Errorf("--doubt-empty cannot be negative")
	case o.Retention < 1:
		return api.BadRequest.Errorf("--retention must be at least 1")
	case o.AdminToken != "" && !isStrongToken:
		return api.BadRequest.Errorf(
			`--admin-token must be one word of at least %d characters; "openssl rand -hex 16" makes one`, access.MinAdminToken)
	case o.ClientCA != "" && o.XDSTLS.Cert == "":
		return api.BadRequest.Errorf("--xds-client-ca needs --xds-cert and --xds-key")
	}
	return nil
}

func (o Options) policy() access.Policy {
	xdsExposed := !IsLoopback(o.XDS) && !o.Insecure
	return access.Policy{AdminToken: o.AdminToken, ProxiesNeedCredentials: o.ClientCA != "" || xdsExposed}
}

// checkExposure refuses to open a port to the network with nothing to guard it.
// An admin's token is enough for xDS, where no proxy gets in until the admin has made a token for it.
func (o Options) checkExposure(keyring *access.Keyring) error {
	apiOpen := !IsLoopback(o.HTTP)
	xdsOpen := !IsLoopback(o.XDS)
	xdsGuarded := o.ClientCA != "" || keyring.HasProxyTokens() || keyring.GuardsAPI()
	switch {
	case o.Insecure && (apiOpen || xdsOpen):
		o.Log.Warn("--insecure: until a port has tokens, anyone who reaches it is trusted")
		return nil
	case apiOpen && !keyring.GuardsAPI():
		return api.BadRequest.Errorf("--http %s is not loopback, so anyone who reaches it could switch traffic; "+
			"set CONTROLPLANE_ADMIN_TOKEN, or pass --insecure", o.HTTP)
	case xdsOpen && !xdsGuarded:
		return api.BadRequest.Errorf("--xds %s is not loopback, so anyone who reaches it could read the config and its keys; "+
			"set CONTROLPLANE_ADMIN_TOKEN and create proxy tokens, or pass --xds-client-ca or --insecure", o.XDS)
	}

	if apiOpen && o.HTTPTLS.Cert == "" {
		o.Log.Warn("API tokens cross the network unencrypted; set --http-cert and --http-key")
	}
	if xdsOpen && o.XDSTLS.Cert == "" {
		o.Log.Warn("proxy tokens and private keys cross the network unencrypted; set --xds-cert and --xds-key")
	}
	return nil
}
