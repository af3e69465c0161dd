package verify

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Object is a message of Envoy's, in the JSON of its admin.
type Object map[string]any

// At returns the message in a field, or in a field of that, and so on. It is nil if there is none.
func (o Object) At(path ...string) Object {
	for _, field := range path {
		o, _ = o[field].(map[string]any)
	}
	return o
}

// List returns the messages in a repeated field.
func (o Object) List(field string) (objects []Object) {
	items, _ := o[field].([]any)
	for _, item := range items {
		object, _ := item.(map[string]any)
		objects = append(objects, object)
	}
	return objects
}

// Text returns a field that is a string, or "".
func (o Object) Text(field string) string {
	text, _ := o[field].(string)
	return text
}

// StaticListener is a listener in an Envoy's bootstrap.
type StaticListener struct {
	Object
	Address netip.AddrPort // Not valid if it is no IP and port.
	Chains  []Chain
}

// Chain is a filter chain of a static listener.
type Chain struct {
	Object
	HTTP  Object // Its connection manager, if it has one.
	Table string // The route table that it takes over ADS, or "".
}

// Name returns the listener's name or, if it has none, its address.
func (l StaticListener) Name() string {
	if name := l.Text("name"); name != "" {
		return name
	}
	return l.Address.String()
}

// StaticListeners returns those that the dump has, if it has listeners.
func (d Dump) StaticListeners() (listeners []StaticListener) {
	for _, key := range slices.Sorted(maps.Keys(d["lds"])) {
		if static := d["lds"][key].Static; static != nil {
			listeners = append(listeners, *static)
		}
	}
	return listeners
}

// readStaticListener uses a key that no listener of a config can have, since a static listener needs no name.
func readStaticListener(e entry, held map[string]Held) {
	listener := &StaticListener{Object: e.Listener}
	socket := e.Listener.At("address", "socket_address")
	if ip, err := netip.ParseAddr(socket.Text("address")); err == nil {
		port, _ := socket["port_value"].(float64)
		listener.Address = netip.AddrPortFrom(ip, uint16(port))
	}

	chains := e.Listener.List("filter_chains")
	if fallback := e.Listener.At("default_filter_chain"); fallback != nil {
		chains = append(chains, fallback)
	}
	for _, chain := range chains {
		listener.Chains = append(listener.Chains, readChain(chain))
	}
	held[fmt.Sprint("static ", len(held))] = Held{Static: listener}
}

func readChain(object Object) Chain {
	chain := Chain{Object: object}
	for _, filter := range object.List("filters") {
		if config := filter.At("typed_config"); strings.HasSuffix(config.Text("@type"), ".v3.HttpConnectionManager") {
			chain.HTTP = config
		}
	}
	if chain.HTTP.At("rds", "config_source", "ads") != nil {
		chain.Table = chain.HTTP.At("rds").Text("route_config_name")
	}
	return chain
}
