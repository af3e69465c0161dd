package xds

import (
	"hash/maphash"
	"iter"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// request is a DiscoveryRequest whose resource names stay encoded. Each ACK of endpoints repeats
// the name of every cluster, and making strings of those names would be most of the ACK's cost.
type request struct {
	discoveryv3.DiscoveryRequest // Every field but ResourceNames.

	encoded []byte // Valid only while the request is handled.
	count   int    // How many names there are.
	digest  uint64 // The sum of the names' hashes, so their order does not matter.
}

// namesField is the number of resource_names.
const namesField = 3

// No client knows the seed, so none can make two sets of names collide.
var seed = maphash.MakeSeed()

// parseRequest decodes a request, and counts and hashes its names. Unlike proto.Unmarshal,
// it does not check that a name is UTF-8. Such a name matches no resource.
func parseRequest(encoded []byte) (*request, error) {
	r := &request{encoded: encoded}
	otherFields := make([]byte, 0, 256)
	for field, name := range r.fields() {
		if name == nil {
			otherFields = append(otherFields, field...)
			continue
		}
		r.count++
		r.digest += maphash.Bytes(seed, name)
		if r.count > maxNames {
			break
		}
	}

	if r.count > maxNames || len(encoded) > maxRequestSize {
		return nil, status.Errorf(codes.ResourceExhausted, "a request may have %d names and %d MiB", maxNames, maxRequestSize>>20)
	}
	if err := proto.Unmarshal(otherFields, &r.DiscoveryRequest); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "this is no DiscoveryRequest: %v", err)
	}
	return r, nil
}

// fields yields the bytes of each field. For a resource name it also yields the name, which is otherwise nil.
// If the message is malformed, its unreadable rest is yielded as the last field, for proto.Unmarshal to reject.
func (r *request) fields() iter.Seq2[[]byte, []byte] {
	return func(yield func(field, name []byte) bool) {
		for left := r.encoded; len(left) > 0; {
			size, name := firstField(left)
			if !yield(left[:size], name) {
				return
			}
			left = left[size:]
		}
	}
}

// firstField returns the size of a message's first field, and its value if it is a resource name.
// A malformed field has the size of the whole message.
func firstField(message []byte) (size int, name []byte) {
	number, wireType, tagSize := protowire.ConsumeTag(message)
	if tagSize < 0 {
		return len(message), nil
	}

	var valueSize int
	if number == namesField && wireType == protowire.BytesType {
		name, valueSize = protowire.ConsumeBytes(message[tagSize:])
	} else {
		valueSize = protowire.ConsumeFieldValue(number, wireType, message[tagSize:])
	}
	if valueSize < 0 {
		return len(message), nil
	}
	return tagSize + valueSize, name
}

func (r *request) names() []string {
	names := make([]string, 0, r.count)
	for _, name := range r.fields() {
		if name != nil {
			names = append(names, string(name))
		}
	}
	return names
}
