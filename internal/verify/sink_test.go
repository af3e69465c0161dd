package verify

import (
	"testing"
	"time"

	"example.com/controlplane/internal/spec"
	"github.com/stretchr/testify/assert"
)

func TestANodeIsTooLargeUntilAMessageOfItsOwnComes(t *testing.T) {
	meters, node := NewMeters(), Node{ID: "a"}
	record := func(values map[string]float64) { meters.Open(node).Record(Sample{Values: values}, time.Now()) }

	record(map[string]float64{spec.TooLargeStat: 0})
	record(nil)
	assert.True(t, meters.TooLarge(node, time.Now()))
	assert.False(t, meters.TooLarge(node, time.Now().Add(time.Hour)))
	record(map[string]float64{"server.live": 1})
	assert.False(t, meters.TooLarge(node, time.Now()))
}
