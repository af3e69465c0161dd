package snapshot

import (
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/controlplane/internal/spec"
)

// message is any of Envoy's generated types.
type message interface {
	proto.Message
	ValidateAll() error
}

func (b *builder) failf(field, format string, args ...any) {
	if !slices.ContainsFunc(b.problems, func(p spec.Problem) bool { return p.Field == field }) {
		b.problems.Addf(field, format, args...)
	}
}

// encode validates a message and returns its bytes.
func (b *builder) encode(m message) []byte {
	b.validate(m)
	return b.marshal(m)
}

// validate applies Envoy's own rules. It stays silent after an earlier problem, which names the cause better.
func (b *builder) validate(m message) {
	if err := m.ValidateAll(); err != nil && len(b.problems) == 0 {
		b.failf("", "Envoy would reject the result: %v", err)
	}
}

func (b *builder) marshal(m proto.Message) []byte {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		b.failf("", "encode a resource: %v", err)
	}
	return encoded
}

// pack validates first, because nothing looks inside an Any later.
func (b *builder) pack(m message) *anypb.Any {
	return &anypb.Any{TypeUrl: "type.googleapis.com/" + string(proto.MessageName(m)), Value: b.encode(m)}
}

// stamp writes a digest of m into its metadata, and returns it. Envoy's admin
// shows an unchanged resource under its old version, so evidence must compare
// content; the digest lets it fetch a few bytes to do so.
func (b *builder) stamp(m message, metadata **corev3.Metadata) string {
	return setStamp(metadata, digest(b.marshal(m)))
}

func setStamp(metadata **corev3.Metadata, sum string) string {
	stamped := &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{
		spec.StampNamespace: {Fields: map[string]*structpb.Value{"digest": structpb.NewStringValue(sum)}},
	}}
	if *metadata == nil {
		*metadata = stamped
	} else {
		proto.Merge(*metadata, stamped)
	}
	return sum
}

// adsSource names the stream that is open already. After Envoy's initial fetch
// timeout, whatever waits for the resource goes ahead without it.
func adsSource() *corev3.ConfigSource {
	return &corev3.ConfigSource{
		ResourceApiVersion:    corev3.ApiVersion_V3,
		ConfigSourceSpecifier: &corev3.ConfigSource_Ads{Ads: &corev3.AggregatedConfigSource{}},
	}
}

// adsSourceWithoutTimeout is [adsSource] with no timeout: a listener that lacks its routes
// or keys should stay warming, rather than take traffic and fail it.
func adsSourceWithoutTimeout() *corev3.ConfigSource {
	source := adsSource()
	source.InitialFetchTimeout = durationpb.New(0)
	return source
}

func socketAddress(host string, port uint16) *corev3.Address {
	return &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: &corev3.SocketAddress{
		Address: host, PortSpecifier: &corev3.SocketAddress_PortValue{PortValue: uint32(port)},
	}}}
}
