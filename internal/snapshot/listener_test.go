package snapshot

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

// listenerEdits has some values for each key of a listener. The name is missing, since another name is another listener.
var listenerEdits = map[string][]any{
	"address":           {"127.0.0.1:8444"},
	"routes":            {"other"},
	"groups":            {[]string{"edge"}},
	"tls":               {nil, []spec.Certificate{{Cert: "new.crt", Key: "new.key"}}, []spec.Certificate{{Hosts: []string{"shop.test"}, ACME: true}}},
	"redirect_to_https": {true},
	"access_log":        {"stdout"},
	"trusted_hops":      {1},
	"proxy_protocol":    {true, false},
	"tls_min_version":   {"1.2", "1.3"},
	"edge":              {true, false},
	"envoy":             {spec.ListenerEnvoy{HTTP: spec.Raw{"server_name": "shop"}}},
}

func TestDiffWarnsOfADrainExactlyWhenAListenerChanges(t *testing.T) {
	for field := range reflect.TypeFor[spec.Listener]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "name" {
			continue
		}
		require.NotEmpty(t, listenerEdits[key], "add %s to listenerEdits", key)

		for _, value := range listenerEdits[key] {
			listener := map[string]any{"name": "edited", "address": ":8443"}
			if key != "redirect_to_https" {
				listener["tls"] = []spec.Certificate{{Cert: "a.crt", Key: "a.key"}}
			}
			before := stateWith(t, listener)
			listener[key] = value
			after := stateWith(t, listener)

			changes := !bytes.Equal(editedListener(t, before), editedListener(t, after))
			warnings := strings.Join(before.Compare(after.Config).Warnings(before, after.Config), "\n")
			assert.Equal(t, changes, strings.Contains(warnings, "will be drained"), "%s: %v gives %q", key, value, warnings)
			assert.Equal(t, key == "edge" && changes, strings.Contains(warnings, "new socket"), "%s: %v gives %q", key, value, warnings)
		}
	}
}

func stateWith(t *testing.T, listener map[string]any) spec.State {
	text, err := json.Marshal(listener)
	require.NoError(t, err)
	state, err := spec.State{}.Apply(spectest.Parse(t, `
acme: {agree_tos: true}
listeners: [{name: main, address: ":80"}, `+string(text)+`]
services: {book: {initial: blue, backends: {blue: {static: ["10.0.0.1:80"]}, green: {static: ["10.0.0.2:80"]}}}}`))
	require.NoError(t, err)
	return state
}

// editedListener returns its bytes for a group that no listener names, or nil.
func editedListener(t *testing.T, state spec.State) []byte {
	listener, _ := build(t, state, 1, Resume(nil)).View(spec.AnyGroup).Types[LDS].Find("edited")
	return listener.Encoded
}
