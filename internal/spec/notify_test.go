package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const afterNotify = `
listeners: [{name: main, address: ":8080"}]
services: {shop: {backends: {main: {static: ["10.0.0.1:80"]}}}}
`

func TestABadReceiverIsRefusedWithoutItsSecrets(t *testing.T) {
	for receivers, want := range map[string]string{
		`{format: slack}`:                                    "notify[0]: takes either url or url_file",
		`{url: "https://a/T0KEN", url_file: f}`:              "notify[0]: takes either url or url_file",
		`{url: "hooks.test/T0KEN"}`:                          "notify[0].url: must be one http or https URL",
		`{url: "https://a/T0KEN b"}`:                         "notify[0].url: must be one http or https URL",
		`{url: "https://a:99999/T0KEN"}`:                     "notify[0].url: must be one http or https URL",
		`{url_file: "https://a/T0KEN"}`:                      "notify[0].url_file: must name a file",
		`{url_file: f, secret_file: whsec_T0KEN}`:            "notify[0].secret_file: must name a file",
		`{url:https://a/T0KEN}`:                              "unknown key",
		`{url_file: f, "https://a/T0KEN": x}`:                "unknown key",
		`{url_file: f, name: "https://a/T0KEN"}`:             "notify[0].name:",
		`{url_file: f, format: "https://a/T0KEN"}`:           "notify[0].format:",
		`{url_file: f, name: whsec_T0KEN+a/b=}`:              "notify[0].name:",
		`{url_file: f, format: teams}`:                       `notify[0].format: "teams" is unknown`,
		`{url_file: f, on: [failed, faild]}`:                 `notify[0].on[1]: "faild" is unknown`,
		`{url_file: f, on: []}`:                              "notify[0].on: is empty",
		`{url_file: f, services: [shp]}`:                     `notify[0].services[0]: "shp" is unknown`,
		`[{url_file: f, name: ci}, {url_file: g, name: CI}]`: `notify[1].name: the name "CI" is already used`,
	} {
		_, err := Parse("f", []byte("notify: "+receivers+afterNotify))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, strings.ToUpper(err.Error()), "T0KEN")
	}
}

func TestTwoReceiversAtOneURLHaveAQueueEach(t *testing.T) {
	config, err := Parse("f", []byte(`notify: [{url: "http://a", on: Rolled-Back}, {url: "http://a", format: Slack}]`+afterNotify))
	require.NoError(t, err)
	assert.Equal(t, []Receiver{
		{Name: "notify[0]", URL: "http://a", Format: JSONFormat, On: []string{OnRolledBack}},
		{Name: "notify[1]", URL: "http://a", Format: SlackFormat},
	}, config.Receivers())
	assert.NotEqual(t, config.ReceiverQueues()[0], config.ReceiverQueues()[1])
}

func TestTheFilesOfAReceiverAreReadAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{"http://a", "http://a\n", "\ufeff http://a\r\n\r\n", "\xff\xfeh\x00t\x00t\x00p\x00:\x00/\x00/\x00a\x00\r\x00\n\x00"} {
		url, err := ReceiverURLFile.Rules().Check([]byte(content))
		require.NoError(t, err, "%q", content)
		assert.Equal(t, "http://a", string(url))
	}
	for _, content := range []string{"", "http://a\nhttp://b", "URL=http://a", `"http://a"`} {
		_, err := ReceiverURLFile.Rules().Check([]byte(content))
		assert.ErrorContains(t, err, "must be one http or https URL", content)
	}

	const key = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	for content, valid := range map[string]bool{
		"\ufeffwhsec_" + key + "\r\n": true, key: true, "whsec_" + key + "AA==": true, "whsec_" + key + "\nwhsec_" + key: true,
		"": false, "whsec_": false, "hunter2": false, "whsec_" + key[:16]: false, "whsec_" + key + "\n" + key: false,
	} {
		_, err := SigningSecretFile.Rules().Check([]byte(content))
		assert.Equal(t, valid, err == nil, "%q", content)
	}
}
