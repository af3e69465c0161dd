package check_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/check"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// serve returns the URL, with a password, of a server that gives one reply.
func serve(t *testing.T, status int, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//user:hunter2@", 1) + "/hunter2"
}

func vector(values ...string) string {
	for i, value := range values {
		values[i] = fmt.Sprintf(`{"metric": {"n": "%d"}, "value": [1, %q]}`, i, value)
	}
	return `{"status": "success", "data": {"resultType": "vector", "result": [` + strings.Join(values, ",") + `]}}`
}

// These replies are simulated. The test of the pipeline asks a real Prometheus.
func TestAQueryPassesOnlyIfEachSeriesHasANumberWithinTheLimits(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		want   string
	}{
		{200, vector("1", "5"), "passed: its value is 5"},
		{200, vector("1", "5.1"), "failed: its value is 5.1, over its max of 5"},
		{200, vector("-1", "5"), "failed: its value is -1, under its min of 0"},
		{200, vector("+Inf"), "failed: its value is +Inf"},
		{200, vector("NaN", "9"), "failed: "},
		{200, vector("NaN", "1"), "unknown: the query gives NaN for 1 of its 2"},
		{200, vector("NaN"), "unknown: the query gives NaN"},
		{200, vector(), "unknown: the query gives no data"},
		{200, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "2"]}}`, "passed: its value is 2"},
		{200, `{"status": "success", "data": {"resultType": "matrix", "result": []}}`, "unknown: the query is not valid: it gives a matrix"},
		{200, strings.Replace(vector("1"), `"data"`, `"warnings": ["a store is down"], "data"`, 1), "unknown: Prometheus warns: a store is down"},
		{200, `{"status": "success"}`, "unknown: "},
		{200, "<html>", "unknown: "},
		{200, strings.Repeat(" ", 1<<20) + vector("1"), "unknown: the reply is larger than 1MiB"},
		{302, vector("1"), "unknown: "},
		{503, vector("1"), "unknown: "},
	} {
		limits := spec.GuardCheck{Prometheus: serve(t, test.status, test.body), Query: "up", Min: new(spec.Threshold(0)), Max: new(spec.Threshold(5))}
		result := check.Run(t.Context(), limits)
		assert.Contains(t, fmt.Sprintf("%s: %s", result.Outcome, result.Detail), test.want, "%.200s", test.body)
		assert.NotContains(t, result.Detail, "hunter2")
	}
}

func TestAURLMustAnswer2xx(t *testing.T) {
	for status, want := range map[int]rollout.Outcome{204: rollout.CheckPassed, 302: rollout.CheckUnknown, 404: rollout.CheckFailed, 500: rollout.CheckFailed} {
		assert.Equal(t, want, check.Run(t.Context(), spec.GuardCheck{URL: serve(t, status, "")}).Outcome, status)
	}

	closed := httptest.NewServer(nil)
	closed.Close()
	result := check.Run(t.Context(), spec.GuardCheck{URL: closed.URL + "/hunter2"})
	assert.Equal(t, rollout.CheckUnknown, result.Outcome)
	assert.NotContains(t, result.Detail, "hunter2")
}
