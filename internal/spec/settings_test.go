package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOlderDeltaLeavesTheSettingsThatItDidNotKnow(t *testing.T) {
	older := Edit[Settings]{Before: &Settings{"default_service": "a"}, After: &Settings{"default_service": "b"}}
	current := Settings{"default_service": "b", "newer": "set"}

	reverted, ok := current.revert(older)
	assert.True(t, ok)
	assert.Equal(t, Settings{"default_service": "a", "newer": "set"}, reverted)

	later := Delta{Settings: map[string]Edit[Settings]{settingsKey: {Before: &current, After: &Settings{"default_service": "c"}}}}
	merged := later.Over(Delta{Settings: map[string]Edit[Settings]{settingsKey: older}})
	assert.Equal(t, &reverted, merged.Settings[settingsKey].Before)
}
