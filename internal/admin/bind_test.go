package admin

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// plan has every shape that parameters may have.
type plan struct {
	Name    string            `json:"name,omitempty"`
	Mode    string            `json:"mode,omitempty" enum:"fast,safe"`
	DryRun  bool              `json:"dry_run,omitempty"`
	Limit   int               `json:"limit,omitempty"`
	Timeout *spec.Duration    `json:"timeout,omitempty"`
	Steps   []int             `json:"steps,omitempty"`
	Waves   [][]string        `json:"waves,omitempty"`
	Guard   *spec.Guard       `json:"guard,omitempty"`
	Moves   []move            `json:"moves,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Hosts   map[string]move   `json:"hosts,omitempty"`
	Then    *plan             `json:"then,omitempty"`
}

type move struct {
	Service string            `json:"service,omitempty"`
	Guard   *spec.Guard       `json:"guard,omitempty"`
	Weights map[string]uint32 `json:"weights,omitempty"`
}

func bindRequest(query, body string, params any) error {
	request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	request.URL.RawQuery = query
	request.Header.Set("Idempotency-Key", "key-1")
	return bind(call{Request: request, writer: httptest.NewRecorder()}, params)
}

func TestBindReadsWhatTheCallerMeant(t *testing.T) {
	second := spec.Duration(time.Second)
	for name, test := range map[string]struct {
		query string
		body  string
		want  plan
	}{
		"nothing":                    {},
		"a bare flag":                {query: "dry_run", want: plan{DryRun: true}},
		"letter case and spaces":     {body: `{"NAME": " Shop ", "Mode": "SAFE"}`, want: plan{Name: "Shop", Mode: "safe"}},
		"a byte order mark":          {body: "\ufeff" + `{"timeout": "1s"}`, want: plan{Timeout: &second}},
		"numbers and text":           {body: `{"limit": "5", "name": 1.50, "dry_run": "1"}`, want: plan{Limit: 5, Name: "1.50", DryRun: true}},
		"null and an empty list":     {body: `{"guard": null, "name": null, "moves": []}`},
		"a lone value for a list":    {body: `{"steps": "10%"}`, want: plan{Steps: []int{10}}},
		"one value in both places":   {query: "name=a", body: `{"name": "a"}`, want: plan{Name: "a"}},
		"a list in both places":      {query: "steps=1,+2&steps=3", body: `{"steps": [4]}`, want: plan{Steps: []int{1, 2, 3, 4}}},
		"true for an object":         {query: "guard=true", want: plan{Guard: &spec.Guard{}}},
		"an empty object":            {body: `{"guard": {}}`, want: plan{Guard: &spec.Guard{}}},
		"a dotted name in the body":  {body: `{"guard.max_p99": "1s"}`, want: plan{Guard: &spec.Guard{MaxP99: second}}},
		"a lone object for a list":   {body: `{"moves": {"service": "a"}}`, want: plan{Moves: []move{{Service: "a"}}}},
		"a list of lists":            {body: `{"waves": [["a", "b"], ["c"]]}`, want: plan{Waves: [][]string{{"a", "b"}, {"c"}}}},
		"a map's entry in the query": {query: "hosts.a.service=x", want: plan{Hosts: map[string]move{"a": {Service: "x"}}}},
		"an object in both places": {
			query: "guard.max_p99=1s&guard.min_requests=5",
			body:  `{"guard": {"max_p99": "1s", "max_error_rate": "1%"}}`,
			want:  plan{Guard: &spec.Guard{MaxP99: second, MinRequests: 5, MaxErrorRate: 0.01}},
		},
		"objects within a list": {
			body: `{"moves": [{"Service": "a", "guard": {"max_error_rate": "1%"}}, {"weights": {"blue": 0, "green": "100%"}}]}`,
			want: plan{Moves: []move{
				{Service: "a", Guard: &spec.Guard{MaxErrorRate: 0.01}},
				{Weights: map[string]uint32{"blue": 0, "green": 100}},
			}},
		},
		"keys keep their case and dots": {
			query: "labels.App.Name=a",
			body:  `{"labels": {"b.c": 7}, "hosts": {"Shop.test": {"service": "x"}}}`,
			want:  plan{Labels: map[string]string{"App.Name": "a", "b.c": "7"}, Hosts: map[string]move{"Shop.test": {Service: "x"}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got plan
			require.NoError(t, bindRequest(test.query, test.body, &got))
			assert.Equal(t, test.want, got)
		})
	}
}

func TestBindNamesTheCauseOfBadInput(t *testing.T) {
	for _, test := range []struct{ query, body, want string }{
		{query: "dryrun", want: `"dryrun" is not a parameter of this call; did you mean "dry_run"?`},
		{query: "guard.max_p9=1s", want: `"guard.max_p9" is not a parameter of this call; did you mean "max_p99"?`},
		{
			body: `{"moves": [{}, {"guard": {"max_p9": "1s"}}]}`,
			want: `"moves[1].guard.max_p9" is not a parameter of this call; did you mean "max_p99"?`,
		},
		{body: `{"hosts": {"a": {"servce": "x"}}}`, want: `did you mean "service"?`},
		{query: "name=%zz", want: "the query cannot be read"},
		{body: "name=a", want: "the body must be a JSON object"},
		{body: `[{"name": "a"}]`, want: "the body must be a JSON object"},
		{body: `{"name": "a"} {"dry_run": true}`, want: "the body must be a JSON object"},
		{query: "name=a", body: `{"name": "b"}`, want: "name: give it one value"},
		{query: "name=a&NAME=b", want: "name: give it one value"},
		{query: "guard.watch=1s", body: `{"guard": {"watch": "2s"}}`, want: "guard.watch: give it one value"},
		{query: "labels.a=1&LABELS.a=2", want: `labels["a"]: give it one value`},
		{query: "mode=slow", want: `mode: "slow" is unknown; valid: fast, safe`},
		{query: "dry_run=maybe", want: `dry_run: "maybe" is not true or false`},
		{query: "limit=0", want: `limit: "0" is not a whole number above 0`},
		{query: "timeout=5", want: "write it with a unit"},
		{query: "timeout=25h", want: "at most 24h"},
		{query: "steps=10,half", want: `steps: "half" is not a whole number`},
		{query: "guard=false", want: "guard must be an object, or true for its defaults"},
		{body: `{"guard": [{}]}`, want: "guard must be an object, or true for its defaults"},
		{body: `{"name": {}}`, want: "name takes no object"},
		{body: `{"steps": [1, {}]}`, want: `"steps" must be text, a number, true or false`},
		{body: `{"labels": "a"}`, want: "labels must be an object"},
		{body: `{"moves": [{}, null]}`, want: "moves must be a list of objects"},
		{body: `{"moves": [{"weights": {"blue": -1}}]}`, want: `moves[0].weights["blue"]: "-1" is not a whole number`},
		{body: `{"moves": [{"weights": {"blue": 4294967296}}]}`, want: `"4294967296" is not a whole number`},
	} {
		t.Run(test.query+test.body, func(t *testing.T) {
			var problem *api.Problem
			require.ErrorAs(t, bindRequest(test.query, test.body, &plan{}), &problem)
			assert.Equal(t, api.BadRequest, problem.Code)
			assert.Contains(t, problem.Detail, test.want)
		})
	}
}

func TestBindNestsToTheStatedDepthAndNoFurther(t *testing.T) {
	body := func(levels int) string {
		return strings.Repeat(`{"then":`, levels-1) + `{"name": "a"}` + strings.Repeat("}", levels-1)
	}
	query := func(levels int) string { return strings.Repeat("then.", levels-1) + "name=a" }

	assert.NoError(t, bindRequest("", body(api.MaxDepth), &plan{}))
	assert.NoError(t, bindRequest(query(api.MaxDepth), "", &plan{}))
	for _, levels := range []int{api.MaxDepth + 1, 5000} {
		assert.ErrorContains(t, bindRequest("", body(levels), &plan{}), "the limit is 8 levels")
		assert.ErrorContains(t, bindRequest(query(levels), "", &plan{}), "the limit is 8 levels")
	}
}

func TestBindTakesAConfigFileAsItIs(t *testing.T) {
	var got api.Apply
	require.NoError(t, bindRequest("prune", `{"dry_run": true}`, &got))

	want := api.Apply{File: api.File{Data: []byte(`{"dry_run": true}`)}, Prune: true, Options: api.Options{IdempotencyKey: "key-1"}}
	assert.Equal(t, want, got)
}

// FuzzBind checks that any input to any route is either taken, or refused as the caller's fault.
func FuzzBind(f *testing.F) {
	f.Add("backend=green&guard.max_p99=1s&steps=1,2", `{"reason": "a"}`)
	f.Add(".=&guard.=&..a", `{"": {"": [null, [], {}]}}`)
	f.Add("", `{"moves": [[{"weights": {"": null}}]], "waves": [[], {}], "hosts": {".": true}}`)

	types := []reflect.Type{reflect.TypeFor[plan]()}
	for _, op := range routes().operations() {
		if op.params != nil {
			types = append(types, op.params)
		}
	}

	f.Fuzz(func(t *testing.T, query, body string) {
		for _, params := range types {
			if err := bindRequest(query, body, reflect.New(params).Interface()); err != nil {
				var problem *api.Problem
				require.ErrorAs(t, err, &problem)
				assert.Contains(t, []api.Code{api.BadRequest, api.TooLarge}, problem.Code)
			}
		}
	})
}
