package spec

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"
)

// hiddenURLPrefix starts the stand-in for a receiver's URL. A digest follows, so that a change of the URL still shows.
const hiddenURLPrefix = "hidden:"

// receiverSecret matches a URL or a signing secret, up to the end of a word or of a quotation.
var receiverSecret = regexp.MustCompile(`(://|` + signingSecretPrefix + `)[\w+/[][^\s"]*`)

// withoutReceiverSecrets hides a URL or a secret that was typed in the wrong place under notify. A problem may be logged.
func (p Problem) withoutReceiverSecrets() Problem {
	if strings.HasPrefix(p.Field, "notify") {
		p.Field = receiverSecret.ReplaceAllString(p.Field, "${1}…")
		p.Message = receiverSecret.ReplaceAllString(p.Message, "${1}…")
	}
	return p
}

// HiddenURLs holds receivers' URLs by their stand-ins.
type HiddenURLs map[string]string

// Hide remembers a URL, and returns its stand-in.
func (h HiddenURLs) Hide(url string) string {
	standIn := hiddenURLPrefix + shortDigest(url)
	h[standIn] = url
	return standIn
}

// Reveal returns the URL of a stand-in, or the stand-in if the URL is not known.
func (h HiddenURLs) Reveal(standIn string) string {
	if url, known := h[standIn]; known {
		return url
	}
	return standIn
}

// ReplaceReceiverURLs returns a copy of the delta in which each receiver's url has gone through replace.
func (d Delta) ReplaceReceiverURLs(replace func(string) string) Delta {
	edit, edited := d.Settings[settingsKey]
	if !edited {
		return d
	}
	edit.Before = edit.Before.replaceReceiverURLs(replace)
	edit.After = edit.After.replaceReceiverURLs(replace)
	d.Settings = map[string]Edit[Settings]{settingsKey: edit}
	return d
}

func (s *Settings) replaceReceiverURLs(replace func(string) string) *Settings {
	if s == nil || (*s)["notify"] == nil {
		return s
	}
	var receivers []Receiver
	_ = json.Unmarshal((*s)["notify"], &receivers) // It was written from this type.
	for i, r := range receivers {
		if r.URL != "" {
			receivers[i].URL = replace(r.URL)
		}
	}

	replaced := maps.Clone(*s)
	replaced["notify"] = toJSON(receivers)
	return &replaced
}
