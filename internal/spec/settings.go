package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Settings is the JSON form of a config without its listeners and services.
// A new top-level key of [Config] is therefore compared, described and undone with no further code.
type Settings map[string]json.RawMessage

const settingsKey = "settings"

// originalSettings are the keys that every stored delta knows, even where its JSON leaves out an empty value.
var originalSettings = []string{"proxies", "default_service"}

func settingsOf(c Config) Settings {
	c.Listeners = nil
	c.Services = nil

	var settings Settings
	_ = json.Unmarshal(toJSON(c), &settings) // It reads what was just written.
	delete(settings, "listeners")
	delete(settings, "services")
	return settings
}

// MarshalJSON writes the original keys first, in the order in which they have always been stored.
func (s Settings) MarshalJSON() ([]byte, error) {
	newer := slices.DeleteFunc(Names(s), func(key string) bool { return slices.Contains(originalSettings, key) })

	var members []string
	for _, key := range slices.Concat(originalSettings, newer) {
		if value, ok := s[key]; ok {
			members = append(members, fmt.Sprintf("%s:%s", toJSON(key), value))
		}
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// config returns a config that has these settings, and no listener or service.
func (s Settings) config() (*Config, error) {
	var config Config
	if err := json.Unmarshal(toJSON(s), &config); err != nil {
		return nil, fmt.Errorf("read the stored settings: %w", err)
	}
	return &config, nil
}

// revert returns the settings with an edit undone. If they have changed again since, it returns them as they are, and false.
// It looks only at the keys that the edit knows, because an older version may have stored the edit.
func (s Settings) revert(edit Edit[Settings]) (Settings, bool) {
	if edit.Before == nil || edit.After == nil {
		return s, true
	}
	before, after := *edit.Before, *edit.After
	keys := slices.Concat(originalSettings, Names(before), Names(after))

	differsFrom := func(other Settings) bool {
		ours, theirs := toRaw(s), toRaw(other) // Decoded, so that the order of keys does not count.
		return slices.ContainsFunc(keys, func(key string) bool { return !same(ours[key], theirs[key]) })
	}
	if differsFrom(before) && differsFrom(after) {
		return s, false
	}

	reverted := maps.Clone(s)
	for _, key := range keys {
		delete(reverted, key)
	}
	maps.Copy(reverted, before)
	return reverted, true
}

// settingsOver is [editsOver] for the settings.
func settingsOver(edits, earlier map[string]Edit[Settings]) map[string]Edit[Settings] {
	edit := edits[settingsKey]
	if edit.Before == nil {
		return edits
	}

	before, _ := edit.Before.revert(earlier[settingsKey])
	if same(before, edit.After) {
		return edits
	}
	return map[string]Edit[Settings]{settingsKey: {Before: &before, After: edit.After}}
}
