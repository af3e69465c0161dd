package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/controlplane/internal/spec"
)

// Check is a [spec.Check] for the raw Envoy fields of a config.
func Check(config *spec.Config) spec.Problems {
	if problems := checkRawFields(config); len(problems) > 0 || len(config.Validate()) > 0 {
		return problems
	}

	// Envoy's rules are about whole resources, and only a valid config has those.
	state, _ := spec.State{}.Apply(config) // Nothing is live yet, so it cannot fail.
	_, err := Build(Input{State: state}, Resume(nil))
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		return problems
	}
	return CheckEffects(config)
}

// CheckWithoutBuilding is [Check] for a caller that builds the config itself, and so learns of the faults that only a build shows.
func CheckWithoutBuilding(config *spec.Config) spec.Problems {
	if !hasRawFields(config) {
		return nil
	}
	if problems := checkRawFields(config); len(problems) > 0 || len(config.Validate()) > 0 {
		return problems
	}
	return CheckEffects(config)
}

func hasRawFields(config *spec.Config) bool {
	for _, s := range config.Services {
		if len(s.Envoy.Cluster)+len(s.Envoy.Route)+len(s.Envoy.VirtualHost) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(config.Listeners, func(l spec.Listener) bool { return len(l.Envoy.Listener)+len(l.Envoy.HTTP) > 0 })
}

func checkRawFields(config *spec.Config) spec.Problems {
	var problems spec.Problems
	try := func(m message, raw spec.Raw, field string) { overlay(m.ProtoReflect(), raw, field, &problems) }

	for i, l := range config.Listeners {
		try(&listenerv3.Listener{}, l.Envoy.Listener, fmt.Sprintf("listeners[%d].envoy.listener", i))
		try(&hcmv3.HttpConnectionManager{}, l.Envoy.HTTP, fmt.Sprintf("listeners[%d].envoy.http", i))
	}
	for name, s := range config.Services {
		try(&clusterv3.Cluster{}, s.Envoy.Cluster, "services."+name+".envoy.cluster")
		try(&routev3.Route{}, s.Envoy.Route, "services."+name+".envoy.route")
		try(&routev3.VirtualHost{}, s.Envoy.VirtualHost, "services."+name+".envoy.virtual_host")
	}
	return problems
}

// mergeRaw lays raw fields over a generated message, and validates the result.
func (b *builder) mergeRaw(m message, raw spec.Raw, field string) {
	if len(raw) == 0 {
		return
	}
	overlay(m.ProtoReflect(), raw, field, &b.problems)
	if err := m.ValidateAll(); err != nil {
		b.failf(field, "Envoy would reject this: %v", err)
	}
}

// ownedFields are the fields that tie resources to each other, or to the evidence.
var ownedFields = map[protoreflect.FullName]bool{
	"envoy.config.cluster.v3.Cluster.name":                                                           true,
	"envoy.config.cluster.v3.Cluster.EdsClusterConfig.service_name":                                  true,
	"envoy.config.listener.v3.Listener.name":                                                         true,
	"envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager.rds":          true,
	"envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager.route_config": true,
}

// overlay merges messages and maps, adds to lists, and replaces the rest; null
// removes a field. It is not proto.Merge, which cannot set a field to false or
// zero, and would add 0.5s to 5s.
func overlay(m protoreflect.Message, raw spec.Raw, field string, problems *spec.Problems) {
	fields := m.Descriptor().Fields()
	for _, key := range spec.Names(raw) {
		at := field + "." + key
		fd := fieldNamed(m.Descriptor(), key)
		inner, nested := raw[key].(spec.Raw)
		switch {
		case fd == nil:
			names := make([]string, fields.Len())
			for i := range names {
				names[i] = string(fields.Get(i).Name())
			}
			problems.Addf(at, "Envoy's %s has no such field; %s", m.Descriptor().Name(), spec.Suggest(key, names))
		case ownedFields[fd.FullName()]:
			problems.Addf(at, "is set by controlplane, and cannot be replaced")
		case raw[key] == nil:
			m.Clear(fd)
		case nested && isMergeable(fd):
			overlay(m.Mutable(fd).Message(), inner, at, problems)
		default:
			if err := setField(m, fd, raw[key]); err != nil {
				problems.Addf(at, "%s", explainJSONError(err))
			}
		}
	}
}

// isMergeable reports whether a field is a single message. The well-known types, such as a duration, count as plain values.
func isMergeable(fd protoreflect.FieldDescriptor) bool {
	if fd.Cardinality() == protoreflect.Repeated || fd.Message() == nil {
		return false
	}
	return fd.Message().ParentFile().Package() != "google.protobuf"
}

// thresholds holds one entry per priority, and Envoy reads the first. Adding to it would do nothing.
const thresholds = "envoy.config.cluster.v3.CircuitBreakers.thresholds"

func setField(m protoreflect.Message, fd protoreflect.FieldDescriptor, value any) error {
	text, err := json.Marshal(spec.Raw{string(fd.Name()): value})
	if err != nil {
		return err
	}
	parsed := m.New()
	if err := protojson.Unmarshal(text, parsed.Interface()); err != nil {
		return err
	}

	switch {
	case fd.IsMap():
		parsed.Get(fd).Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			m.Mutable(fd).Map().Set(key, value)
			return true
		})
	case fd.IsList() && fd.FullName() != thresholds:
		list := parsed.Get(fd).List()
		for i := range list.Len() {
			m.Mutable(fd).List().Append(list.Get(i))
		}
	case parsed.Has(fd):
		m.Set(fd, parsed.Get(fd))
	default:
		m.Clear(fd)
	}
	return nil
}

// jsonPosition is a place in the JSON that setField made, which the user never saw.
var jsonPosition = regexp.MustCompile(`^proto:.*?\(line \d+:\d+\): `)

func explainJSONError(err error) string {
	text := jsonPosition.ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(text, "unable to resolve") {
		text += "; check the @type, or wrap an extension that controlplane does not know in xds.type.v3.TypedStruct"
	}
	return text
}
