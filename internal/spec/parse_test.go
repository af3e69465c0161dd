package spec_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

const clean = `listeners:
  - {name: main, address: "0.0.0.0:80"}
services:
  book:
    initial: blue
    hosts: [book.test]
    backends:
      blue: {static: ["10.0.0.1:80"]}
      green: {static: ["10.0.0.2:80"]}
`

func TestAFileAsPeopleSaveItMeansTheSame(t *testing.T) {
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean)))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"a BOM":           "\ufeff" + clean,
		"UTF-16":          string(wide),
		"comments":        "# Ours.\n---\n" + strings.ReplaceAll(clean, "\n", "  # why\n") + "---\n",
		"letter case":     strings.NewReplacer("services", "Services", "initial: blue", "INITIAL: Blue", "book.test", "Book.Test").Replace(clean),
		"spaces":          strings.ReplaceAll(clean, `"10.0.0.1:80"`, `" 10.0.0.1:80 "`),
		"a lone item":     strings.NewReplacer("[", "", "]", "").Replace(clean),
		"a bare port":     strings.ReplaceAll(clean, "0.0.0.0:80", ":80"),
		"stated defaults": clean + "    protocol: HTTP\n    websocket: yes\n    prefix: /\n    timeout:\n",
		"anchors":         "x-common: &common {initial: blue}\n" + strings.ReplaceAll(clean, "initial: blue", "<<: *common"),
		"JSON": `{"listeners": [{"name": "main", "address": "0.0.0.0:80"}],` + "\n\t" +
			`"services": {"book": {"initial": "blue", "hosts": ["book.test"], "backends": {"blue": {"static": ["10.0.0.1:80"]}, "green": {"static": ["10.0.0.2:80"]}}}}}`,
	} {
		t.Run(name, func(t *testing.T) { assert.EqualExportedValues(t, spectest.Parse(t, clean), spectest.Parse(t, text)) })
	}
}

func TestAFaultHasItsPlaceAndItsCause(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(clean, from, to, 1) }
	for want, text := range map[string]string{
		`f:1:1: the file is empty`:                                  "# Nothing.\n",
		`f:10:1: a second YAML document`:                            clean + "---\nservices: {}\n",
		`not valid YAML`:                                            edit("    initial", "\tinitial"),
		`line 5 has a no-break space`:                               edit("initial: ", "initial:\u00a0"),
		`f:5:5: services.book.initial: "bleu" is unknown; did you`:  edit("l: blue", "l: bleu"),
		`f:10:5: services.book.prefix: "api" must start with /`:     clean + "    prefix: api\n",
		`f:10:5: services.book.hosts: duplicate key`:                clean + "    Hosts: []\n",
		`services.book.timeout: "30" is not a duration`:             clean + "    timeout: 30\n",
		`services.book.hosts[0]: "book.test:80" is not a host name`: edit("book.test", "'book.test:80'"),
		`static[0]: "10.0.0.1" is not a host with a port`:           edit("10.0.0.1:80", "10.0.0.1"),
		`sticky: needs two or more backends`:                        edit(`      green: {static: ["10.0.0.2:80"]}`, "    sticky: true"),
		`belong to Envoy's bootstrap`:                               edit("blue: {", "blue: {cluster: controlplane_xds, "),
		`the listener main has that port`:                           edit("services:", "  - {name: other, address: '10.1.1.1:80'}\nservices:"),
		`is already claimed by services.book.hosts[0]`:              clean + "  twin: {initial: a, hosts: BOOK.test, backends: {a: {static: '[::1]:1'}, b: {static: '[::1]:2'}}}\n",
		`so a probe would miss this service`:                        clean + "    prefix: /api\n    verify: {path: /health}\n",
		`no certificate on its listeners is for book.test`:          edit("name: main,", "name: main, tls: {hosts: boook.test, cert: c, key: k},"),
		`needs one source of instances`:                             edit("blue: {", "blue: {registry: web, "),
		`health.by: needs proxies.admin`:                            clean + "    health: {by: proxy}\n",
		`hash_on: has no effect`:                                    clean + "    balance: round_robin\n    hash_on: {header: x}\n",
		`holds a private key`:                                       clean + "    envoy: {cluster: {x: '-----BEGIN PRIVATE KEY-----'}}\n",
	} {
		_, err := spec.Parse("f", []byte(text))
		if assert.ErrorContains(t, err, want) {
			assert.Len(t, err, 1, "one mistake is one fault")
		}
	}
}

func TestAFilePastALimitIsRefused(t *testing.T) {
	bomb := "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	raw := func(value string) string { return clean + "    envoy: {cluster: {x: " + value + "}}\n" }
	for want, text := range map[string]string{
		"limit of 4 MiB":             clean + strings.Repeat("#", spec.MaxFileSize),
		"with its aliases expanded":  bomb + raw("*a12"),
		"limit of 64 levels":         raw(strings.Repeat("[", 100) + strings.Repeat("]", 100)),
		"or an alias holds itself":   raw("&loop [*loop]"),
		"stopped after 200 problems": clean + strings.Repeat("    nonsense: 1\n", 1000),
	} {
		_, err := spec.Parse("f", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAnExportMeansWhatWasApplied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := spectest.Config(t)
		text, err := spec.YAML(config)
		require.NoError(t, err)
		require.EqualExportedValues(t, config, spectest.Parse(t, string(text)))
	})
}

func TestADamagedFileGivesAConfigOrPlacedFaults(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := clean
		for range rapid.IntRange(1, 5).Draw(t, "edits") {
			at := rapid.IntRange(0, len(text)-1).Draw(t, "at")
			text = text[:at] + rapid.StringMatching(`[-:{}\[\]&*!?,~<"\n a0]{1,3}`).Draw(t, "typed") + text[at+1:]
		}
		config, err := spec.Parse("f", []byte(text))
		if err == nil {
			require.Empty(t, config.Validate())
			return
		}
		var problems spec.Problems
		require.ErrorAs(t, err, &problems)
		for _, problem := range problems {
			require.Regexp(t, `^f:[1-9]\d*:[1-9]\d*: `, problem.String())
		}
	})
}
