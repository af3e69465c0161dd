package release

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInstancesWithTheSameAnswerAreListedTogether(t *testing.T) {
	failures := []Failure{
		{Address: "a:1", Answer: "the backend answered 500"},
		{Address: "b:1", Answer: "no answer came in time"},
		{Address: "c:1", Answer: "the backend answered 500"},
		{Answer: "Envoy itself answered 503"},
	}
	assert.Equal(t, "at a:1, c:1 the backend answered 500; at b:1 no answer came in time; Envoy itself answered 503", ListFailures(failures))

	failures = nil
	for i := range 12 {
		failures = append(failures, Failure{Address: fmt.Sprint(i), Answer: "it broke"})
	}
	assert.Equal(t, "at 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 it broke; and more", ListFailures(failures))
}
