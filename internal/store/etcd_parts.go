package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	etcd "go.etcd.io/etcd/client/v3"
)

// maxRequest leaves room within the 1.5 MiB that etcd takes by default.
const maxRequest = 1 << 20

// partsMarker starts a value whose content is stored in parts. The rest of the value is the prefix of those parts.
const partsMarker = "in "

// part is a piece of a value that does not fit into its commit. Parts are written
// first, and are not visible until the commit stores a reference to them.
type part struct {
	name    string // part/KEY ID/NUMBER
	content []byte
}

// keyOfPart returns the key of the value that a part belongs to.
func keyOfPart(name string) string {
	start := len(partPrefix)
	end := max(start, strings.LastIndex(name, " "))
	return name[start:end]
}

// planWrite returns the operations of one commit, and the parts to write before the commit.
func (e *Etcd) planWrite(values map[string][]byte) (operations []etcd.Op, parts []part) {
	smallestFirst := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Compare(len(values[a]), len(values[b]))
	})

	size := 0
	for _, key := range smallestFirst {
		value := values[key]
		if key == formatKey { // It is beside the data and in plain text, where every release looks for it.
			operations = append(operations, e.putOp(formatKey, strconv.Itoa(Format)))
			continue
		}
		if value == nil {
			operations = append(operations, e.deleteOp(dataPrefix+key))
			continue
		}

		size += len(value)
		if size > maxRequest {
			folder := fmt.Sprintf("%s%s %s/", partPrefix, key, rand.Text())
			for content := range slices.Chunk(value, maxRequest) {
				name := fmt.Sprintf("%s%06d", folder, len(parts))
				parts = append(parts, part{name: name, content: content})
			}
			value = []byte(partsMarker + folder)
		}
		operations = append(operations, e.putOp(dataPrefix+key, string(value)))
	}
	return operations, parts
}

// joinParts returns the content of a value that was read at a revision. A value with no parts is its own content.
func (e *Etcd) joinParts(ctx context.Context, value []byte, revision int64) ([]byte, error) {
	folder, hasParts := strings.CutPrefix(string(value), partsMarker)
	if !hasParts {
		return value, nil
	}

	const pageSize = 4
	var content []byte
	err := e.scan(ctx, folder, revision, pageSize, func(_ string, piece []byte) error {
		content = append(content, piece...)
		return nil
	})
	return content, err
}
