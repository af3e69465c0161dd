package notify_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/doctor"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

func (s site) finding() api.Finding {
	findings := doctor.Check(s.T.Context(), s.Controller, doctor.Process{}).Findings
	return findings[slices.IndexFunc(findings, func(f api.Finding) bool { return f.Area == "notify" })]
}

func TestAReceiverThatIsDownGetsAllInOrder_WithBackOff(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.answer("team.test", status(http.StatusBadGateway))
		s.MustSwitch("book", "green")
		s.freeze("")
		time.Sleep(time.Minute)
		assert.Equal(t, api.Warning, s.finding().Level)
		time.Sleep(5 * time.Minute)

		attempts := s.drain("team.test")
		assert.InDelta(t, 11, len(attempts), 1)
		for _, a := range attempts {
			assert.Equal(t, attempts[0].body, a.body)
		}
		assert.Equal(t, 2, s.receiver(0).Queued)
		assert.Equal(t, api.Fault, s.finding().Level)
		assert.Contains(t, s.finding().Text, "it answered 502 Bad Gateway")

		s.Crash()
		s.answer("team.test", nil)
		s.Start()
		assert.Equal(t, attempts[0].ID, s.expect("v2 (switch: book on green) succeeded", "Releases are frozen")[0].ID)
		assert.Equal(t, api.Fine, s.finding().Level)
		keys, err := s.Store.Open().Keys("local/notify/outbox/")
		require.NoError(t, err)
		assert.Empty(t, keys)
	})
}

// The store stops after each number of writes in turn, which is all that a crash can do to it.
func TestNoCrashLosesAMessage_OrRepeatsOneWithANewID(t *testing.T) {
	const enough = 28
	for limit := range int64(enough + 1) {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			run(t, toTeam+sim.Book+sim.Shop, func(t *testing.T, s site) {
				crashed := crashAfter(t, s, limit)
				assert.False(t, crashed && limit == enough, "the later writes are not tested; raise the limit")
			})
		})
	}
}

// crashAfter fails a switch, pauses a rollout and freezes, on a store that takes only so many writes. It reports whether that was too few.
func crashAfter(t *testing.T, s site, limit int64) bool {
	var writes atomic.Int64
	s.Store.OnWrite(func([]string) error {
		if writes.Add(1) > limit {
			return errors.New("the server has crashed")
		}
		return nil
	})
	s.answer("team.test", func(w http.ResponseWriter, _ *http.Request) {
		if writes.Load() > limit { // A server that has crashed sends nothing from its memory.
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	s.Network.Break("10.0.4.1:80", sim.Answers500)

	var want []string
	if _, err := s.Switch("shop", "green", api.Options{}); err == nil {
		want = append(want, "release.rolled_back")
	}
	time.Sleep(3 * time.Second)
	params := api.StartRollout{Backend: "green", Target: api.Target{Service: "book"}, PauseAt: []int{10}, Bake: new(spec.Duration(0))}
	if _, err := s.Rollouts.Start(t.Context(), sim.Admin, params); err == nil {
		want = append(want, "rollout.paused")
	}
	time.Sleep(3 * time.Second)
	if _, err := s.Freezer.Freeze(sim.Admin, api.Reason{}); err == nil {
		want = append(want, "freeze.set")
	}
	time.Sleep(time.Second)
	crashed := writes.Load() > limit

	s.Crash()
	s.answer("team.test", nil)
	s.Start()
	time.Sleep(3 * time.Second)
	var got []string
	for _, a := range slices.CompactFunc(s.got("team.test"), func(a, b attempt) bool { return a.ID == b.ID }) {
		got = append(got, a.Type)
	}
	assert.Equal(t, want, got)
	return crashed
}

func TestAReceiverThatHangsDelaysNoReleaseAndNoOtherReceiver(t *testing.T) {
	run(t, `notify: [{url: "https://slow.test"}, {url: "https://team.test"}]`+sim.Book, func(t *testing.T, s site) {
		s.answer("slow.test", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		start := time.Now()
		s.MustSwitch("book", "green")
		s.MustSwitch("book", "blue")
		last := s.expect("v2 (switch: book on green) succeeded", "v3 (switch: book on blue) succeeded")[1]
		assert.Less(t, last.at.Sub(start), time.Second)

		time.Sleep(15 * time.Second)
		assert.Equal(t, "it did not answer within 15s", s.receiver(0).LastError)
	})
}

func TestRetryAfterIsHeeded_AndATestThatWorksEndsTheWait(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.answer("team.test", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		s.freeze("")
		time.Sleep(time.Minute)
		assert.Len(t, s.drain("team.test"), 1)

		s.answer("team.test", nil)
		tested, err := s.Notifier.Test(t.Context(), sim.Admin, api.TestReceivers{})
		require.NoError(t, err)
		assert.True(t, tested.Delivered)
		s.expect("A test message from controlplane", "Releases are frozen")
	})
}

func TestAStoreInTroubleMakesNoReceiverGetAMessageOverAndOver(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.Store.SetLeaseErr(errors.New("another may lead"))
		s.freeze("")
		s.expect()

		s.Store.OnWrite(func([]string) error { return errors.New("the disk is full") })
		s.Store.SetLeaseErr(nil)
		s.expect("Releases are frozen")
		s.Store.OnWrite(nil)
		s.expect()
		assert.Zero(t, s.receiver(0).Queued)
	})
}

func TestAQueueStaysWithItsReceiverWhileTheConfigChanges(t *testing.T) {
	run(t, `notify: [{name: team, url: "https://typo.test", on: frozen}]`+sim.Book, func(t *testing.T, s site) {
		s.answer("typo.test", status(http.StatusNotFound))
		s.freeze("")
		_, err := s.Freezer.Unfreeze(sim.Admin)
		require.NoError(t, err)
		s.MustApply(sim.Book)
		time.Sleep(time.Minute)

		s.MustApply(`notify: [{url: "https://other.test", on: frozen}, {name: team, url: "https://team.test", on: frozen}]` + sim.Book)
		s.expect("Releases are frozen", "Releases are allowed again")
		s.expectAt("other.test")
	})
}

func TestTheFilesOfAReceiverAreRenewed_AndKeepTheirLastGoodContent(t *testing.T) {
	url := write(t, "url", "\ufeffhttps://old.test/x\r\n")
	secret := write(t, "key", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\n")
	run(t, fmt.Sprintf("notify: [{url_file: %s, secret_file: %s}]", url, secret)+sim.Book, func(t *testing.T, s site) {
		s.answer("old.test", status(http.StatusGone))
		s.freeze("")
		write(t, url, "https://team.test/x\n")
		require.NoError(t, os.Remove(secret))
		assert.Regexp(t, `^v1,\S{44}$`, s.expect("Releases are frozen")[0].header.Get("Webhook-Signature"))
		assert.Len(t, s.Certificates.FileProblems(s.Head()), 1)
	})
}

func (s site) backup() string {
	zipped, err := s.Evidence.Backup()
	require.NoError(s.T, err)
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	require.NoError(s.T, err)
	text, err := io.ReadAll(reader)
	require.NoError(s.T, err)
	return string(text)
}

func TestTheHistoryHasNoURL_AndAnUndoStillBringsOneBack(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.answer("other.test", status(http.StatusNotFound))
		changed := s.MustApply(`notify: [{url: "https://other.test/0THER"}]` + sim.Book)
		assert.Regexp(t, `^change notify\[0\].url from "hidden:\w+" to "hidden:\w+"$`, changed.Changes[0])

		backup := s.backup()
		assert.NotContains(t, backup, "T0KEN")
		assert.Equal(t, 1, strings.Count(backup, "0THER"), "only the config in force has it")
		assert.NotContains(t, backup, "release.succeeded", "a restore must send no old message")

		_, err := s.Traffic.Rollback(t.Context(), sim.Admin, api.Rollback{Of: "v2", Options: sim.Wait})
		require.NoError(t, err)
		assert.Equal(t, "https://team.test/T0KEN", s.Head().Config.Notify[0].URL)
		s.expect("v2 was rolled back by v3 (rollback)")
		assert.NotRegexp(t, `T0KEN|0THER|\.test`, s.Logged())
	})
}

func TestAfterARestoreAnUndoNeedsNoURLThatIsGone(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		other := `notify: [{url: "https://other.test"}]` + sim.Book
		s.MustApply(other)
		s.MustApply(strings.Replace(other, "proxies: {", "proxies: {lost_after: 1m, ", 1))
		db := s.Store.Open()
		keys, err := db.Keys("local/notify/urls/")
		require.NoError(t, err)
		for _, key := range keys {
			require.NoError(t, db.Put(map[string]any{key: nil}))
		}

		_, err = s.Traffic.Rollback(t.Context(), sim.Admin, api.Rollback{Of: "v3", Options: sim.Wait})
		require.NoError(t, err)
		_, err = s.Traffic.Rollback(t.Context(), sim.Admin, api.Rollback{Of: "v2"})
		assert.Contains(t, s.Problem(api.CannotRollBack, err).Detail, "the history keeps no receiver's URL")
	})
}

func TestAWatchedSwitchThatFailsIsOneMessage(t *testing.T) {
	run(t, toTeam+sim.Book+"    guard: {}\n", func(t *testing.T, s site) {
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		s.awaitPhase(rollout.RolledBack, "")
		assert.Equal(t, release.Failed, s.expect("v2 (switch: book on green) failed, and was rolled back by v3 (rollback: book on blue)")[0].Status)
	})
}
