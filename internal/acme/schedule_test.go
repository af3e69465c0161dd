package acme

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const day = 24 * time.Hour

var issuedAt = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func lasting(life time.Duration) *x509.Certificate {
	return &x509.Certificate{NotBefore: issuedAt, NotAfter: issuedAt.Add(life)}
}

func TestRenewalFollowsTheWindowOrElseTheLifetime(t *testing.T) {
	between := func(start, end time.Duration) window { return window{issuedAt.Add(start), issuedAt.Add(end)} }
	for name, test := range map[string]struct {
		window window
		want   time.Duration
	}{
		"no window":          {window{}, 60 * day},
		"around two thirds":  {between(59*day, 61*day), 60 * day},
		"early":              {between(10*day, 12*day), 10 * day},
		"late":               {between(70*day, 72*day), 70 * day},
		"after the expiry":   {between(95*day, 96*day), 81 * day},
		"before it was made": {between(-2*day, -day), time.Hour},
	} {
		assert.Equal(t, issuedAt.Add(test.want), renewalTime(lasting(90*day), issuedAt, test.window), name)
	}
}

func TestEveryCertificateGetsSeveralAttemptsBeforeItExpires(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		leaf := lasting(time.Duration(rapid.Int64Range(int64(10*time.Second), int64(400*day)).Draw(t, "lifetime")))
		start := issuedAt.Add(time.Duration(rapid.Int64Range(int64(-day), int64(500*day)).Draw(t, "window")))

		now := renewalTime(leaf, issuedAt, window{start, start.Add(day)})
		require.True(t, now.After(issuedAt))
		require.True(t, now.Add(proxyWait(leaf, now)).Before(leaf.NotAfter))
		retry := now.Add(backOff(rapid.IntRange(1, 1000).Draw(t, "failures"), leaf, now))
		require.True(t, retry.After(now) && retry.Before(leaf.NotAfter))
	})
}

func TestAHostThatKeepsFailingIsTriedFiveTimesInItsFirstHour(t *testing.T) {
	attempts := 0
	for now := issuedAt; now.Before(issuedAt.Add(time.Hour)); now = now.Add(backOff(attempts, nil, now)) {
		attempts++
	}
	assert.Equal(t, 5, attempts)
	assert.Equal(t, time.Hour, backOff(100_000, nil, issuedAt))
}
