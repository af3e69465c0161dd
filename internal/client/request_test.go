package client

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

func TestFlatParametersTravelInTheQuery(t *testing.T) {
	target, body, err := post("/rollouts", api.StartRollout{Backend: "a&b", Steps: []int{5, 1_000_000}, DryRun: true}).encode()
	require.NoError(t, err)
	assert.Equal(t, "/rollouts?backend=a%26b&dry_run=true&steps=5&steps=1000000", target)
	assert.Empty(t, body)
}

func TestNestedParametersTravelInTheBody(t *testing.T) {
	params := map[string]any{"reason": "a", "moves": []map[string]any{{"weights": map[string]int{"blue": 0}}}}
	target, body, err := post("/switch", params).encode()
	require.NoError(t, err)
	assert.Equal(t, "/switch", target)
	assert.JSONEq(t, `{"reason": "a", "moves": [{"weights": {"blue": 0}}]}`, string(body))

	_, _, err = put("/config", params).withFile([]byte("services: {}")).encode()
	assert.ErrorContains(t, err, "takes no nested parameters")
}
