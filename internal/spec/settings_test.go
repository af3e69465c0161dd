package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOlderDeltaLeavesTheSettingsThatItDidNotKnow(t *testing.T) {
	older := Edit[Settings]{Before: &Settings{"default_service": toJSON("a")}, After: &Settings{"default_service": toJSON("b")}}
	current := Settings{"default_service": toJSON("b"), "newer": toJSON("set")}

	reverted, ok := current.revert(older)
	assert.True(t, ok)
	assert.Equal(t, Settings{"default_service": toJSON("a"), "newer": toJSON("set")}, reverted)

	newer := Edit[Settings]{Before: &current, After: &Settings{"default_service": toJSON("c")}}
	later := Delta{Settings: map[string]Edit[Settings]{settingsKey: newer}}
	merged := later.Over(Delta{Settings: map[string]Edit[Settings]{settingsKey: older}})
	assert.Equal(t, &reverted, merged.Settings[settingsKey].Before)
}

func TestSettingsAreStoredAsTheReleasedVersionStoredThem(t *testing.T) {
	settings := settingsOf(Config{DefaultService: "a", Proxies: Proxies{Traffic: "http://t", Min: 1}})

	assert.Equal(t, `{"proxies":{"traffic":"http://t","min":1},"default_service":"a"}`, string(toJSON(settings)))
}
