package admin

import (
	"bytes"
	"encoding/json"
	"flag"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/access"
)

var update = flag.Bool("update", false, "write the golden files anew")

func TestOpenAPIDocumentMatchesItsGoldenFile(t *testing.T) {
	const golden = "testdata/openapi.golden.json"
	front := NewFront(Options{Keyring: access.New(access.Policy{}), Log: slog.New(slog.DiscardHandler), Version: "test"})

	response := httptest.NewRecorder()
	front.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://localhost/openapi.json", nil))
	require.Equal(t, http.StatusOK, response.Code)

	var got bytes.Buffer
	require.NoError(t, json.Indent(&got, response.Body.Bytes(), "", "  "))
	if *update {
		require.NoError(t, os.WriteFile(golden, got.Bytes(), 0o644))
	}

	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	assert.Equal(t, string(want), got.String(), "if this is meant, run the test with -update")
}
