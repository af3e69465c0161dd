package release

import (
	"regexp"
	"strings"
)

const maxText = 4 << 10

// secrets matches a PEM private key, the start of a script as Lua quotes it, or the value of an inline data source.
// The end of each may be cut off.
var secrets = regexp.MustCompile(`(?s)` +
	`-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)` +
	`|\[string ".*?("\]|$)` +
	`|(?i:inline_?(bytes|string))"?:\s*"([^"\\]|\\.)*("|\\?$)`)

// Scrub shortens a proxy's text and removes secrets, so that the text is safe to store and to log.
// Envoy quotes the resource that it rejects, and that resource can hold a key.
func Scrub(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.TrimSpace(strings.ToValidUTF8(secrets.ReplaceAllString(text, "[redacted]"), ""))
}
