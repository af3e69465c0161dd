package snapshot

import (
	"fmt"

	"example.com/controlplane/internal/spec"
	"google.golang.org/protobuf/encoding/protowire"
)

// MaxSinkMessage is the largest message of an Envoy's metrics sink that the server takes.
const MaxSinkMessage = 64 << 20

// What to say of a proxy whose messages are larger. The problem follows the proxy's name.
var (
	TooLargeProblem = fmt.Sprintf("sends messages of figures that pass the limit of %d MiB", MaxSinkMessage>>20)
	TooLargeRemedy  = `Start it from "bootstrap --stats-interval 0" and set proxies.admin, or spread the services over groups.`
)

// TooLargeMessage returns a StreamMetricsMessage that stands in for one that was refused for its size.
// It takes the same way, also between replicas.
func TooLargeMessage() []byte {
	const messageFamilies, familyName, familyMetrics = 2, 1, 4 // The numbers of the fields.
	field := func(number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	return field(messageFamilies, append(field(familyName, []byte(spec.TooLargeStat)), field(familyMetrics, nil)...))
}
