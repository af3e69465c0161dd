package control_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	ct "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
)

const secondGreen = "10.0.2.2:80"

var builtBook = strings.NewReplacer("{path: /}", "{path: /, revision_header: X-Revision}", `"10.0.2.1:80"`, `"10.0.2.1:80", "10.0.2.2:80"`).Replace(ct.Book)

// withBuilds runs a test in which blue has the build b1, and both instances of green have b2.
func withBuilds(t *testing.T, config string, test func(*testing.T, *ct.Site)) {
	t.Helper()
	ct.Run(t, config, []string{"a"}, func(t *testing.T, s *ct.Site) {
		s.Network.Deploy(ct.Blue, "b1")
		deployGreen(s, "b2")
		time.Sleep(time.Second)
		test(t, s)
	})
}

func deployGreen(s *ct.Site, revision string) {
	s.Network.Deploy(ct.Green, revision)
	s.Network.Deploy(secondGreen, revision)
}

func switchToRevision(s *ct.Site, service, backend, revision string, options api.Options) (release.Release, error) {
	time.Sleep(time.Millisecond) // The fake clock would give an earlier call's probes the time of this one.
	return s.Traffic.Switch(s.T.Context(), ct.Admin, api.Switch{Backend: backend, Revision: &revision, Target: api.Target{Service: service}, Options: options})
}

func TestASwitchWithARevisionNeedsItFromEveryInstance(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
		refused := func(backend string, options api.Options) string {
			_, err := switchToRevision(s, "book", backend, "b2", options)
			return s.Problem(api.WrongRevision, err).Detail
		}
		for reported, want := range map[string]string{
			"b1":                     `it is "b1" at 10.0.2.2:80.`,
			"b2x":                    `it is "b2x" at 10.0.2.2:80.`,
			"":                       "unknown at 10.0.2.2:80 (the reply has no x-revision)",
			"b2\x1b[2J":              "is not printable text",
			strings.Repeat("b", 129): "is longer than 128 bytes",
		} {
			s.Network.Deploy(secondGreen, reported)
			assert.Contains(t, refused("green", api.Options{}), want)
			assert.NotContains(t, refused("green", api.Options{Force: true}), ct.Green)
		}

		deployGreen(s, "b2")
		s.Network.Break(secondGreen, ct.Dead)
		assert.Contains(t, refused("green", api.Options{}), "unknown at 10.0.2.2:80 (Envoy itself answered 503")
		assert.Contains(t, refused("blue", api.Options{SkipUnchanged: true}), `"b1" at 10.0.1.1:80`, "it is live already")
		assert.Equal(t, "v1", s.Head().Version())

		s.Network.Break(secondGreen, ct.Healthy)
		made, err := switchToRevision(s, "book", "green", "b2", ct.Wait)
		require.NoError(t, err)
		builds := s.Release(made.Version).Builds
		require.Len(t, builds, 2)
		assert.True(t, builds[0].Is("b2") && builds[1].Is("b1"), builds)

		deployGreen(s, "b3")
		options := ct.Wait
		options.SkipUnchanged = true
		repeat, err := switchToRevision(s, "book", "green", "b3", options)
		require.NoError(t, err)
		assert.Equal(t, "b3", repeat.Builds[0].Revision, "a repeat shows the build of now")
	})
}

func TestAnOldAnswerIsNoRevision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ct.New(t)
		s.Start()
		proxy := s.Connect("a", "default")
		s.MustApply(builtBook)
		deployGreen(s, "b2")
		require.True(t, s.Service("book").Backends["green"].Build.Is("b2"))

		s.Network.Remove(proxy)
		defer proxy.Disconnect()
		_, err := switchToRevision(s, "book", "green", "b2", api.Options{})
		assert.Contains(t, s.Problem(api.WrongRevision, err).Detail, "no proxy of the group default could be asked")
	})
}

func TestARevisionNeedsAHeaderInEachService(t *testing.T) {
	withBuilds(t, builtBook+ct.Shop, func(t *testing.T, s *ct.Site) {
		_, err := switchToRevision(s, "book,shop", "green", "b2", api.Options{})
		assert.Contains(t, s.Problem(api.BadRequest, err).Detail, "shop has no verify.revision_header")
		_, err = switchToRevision(s, "book", "green", "", api.Options{})
		assert.Contains(t, s.Problem(api.BadRequest, err).Detail, "revision is empty")

		s.MustApply(builtBook + strings.Replace(ct.Shop, "path: /shop", "path: /shop, revision_header: x-revision", 1))
		s.Network.Deploy("10.0.4.1:80", "b1")
		_, err = switchToRevision(s, "book,shop", "green", "b2", api.Options{})
		assert.Contains(t, s.Problem(api.WrongRevision, err).Detail, `green of shop is not the build "b2"`)
		assert.Equal(t, "blue", s.Service("book").Live)
	})
}

func TestARollbackDoesNotGoToARedeployedBackend(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
		s.MustSwitch("book", "green")
		s.Crash()
		s.Network.Deploy(ct.Blue, "b3")
		s.Start()

		const why = `blue of book was redeployed: its build was "b1" when it was live, and is now "b3"`
		_, err := s.Rollback("book", ct.Wait)
		assert.Contains(t, s.Problem(api.BuildChanged, err).Detail, why)
		assert.Equal(t, why, s.Service("book").RollbackProblem)

		forced, err := s.Rollback("book", api.Options{Force: true})
		require.NoError(t, err)
		assert.Equal(t, []string{why}, forced.Warnings)
	})
}

func TestTheLiveBuildFollowsARedeployInPlace(t *testing.T) {
	for name, redeploy := range map[string]func(*ct.Site){
		"a moment before the switch": func(s *ct.Site) { s.Network.Deploy(ct.Blue, "b3") },
		"before it went down": func(s *ct.Site) {
			s.Network.Deploy(ct.Blue, "b3")
			time.Sleep(5 * time.Second)
			s.Network.Break(ct.Blue, ct.Dead)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
				time.Sleep(5 * time.Second)
				require.Equal(t, []string{"b1"}, s.Head().LiveRevisions("book", "blue"), "it was live from the first apply")
				redeploy(s)
				s.MustSwitch("book", "green")

				s.Network.Break(ct.Blue, ct.Healthy)
				time.Sleep(time.Second)
				made, err := s.Rollback("book", ct.Wait)
				require.NoError(t, err)
				assert.Empty(t, made.Warnings)
			})
		})
	}
}

func TestAnUnknownBuildOnlyWarnsARollback(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
		s.MustSwitch("book", "green")
		s.Network.Deploy(ct.Blue, "")
		s.Network.Break(ct.Green, ct.Hangs)
		time.Sleep(time.Second)
		assert.True(t, s.Service("book").CanRollBack)

		start := time.Now()
		made, err := s.Rollback("book", api.Options{})
		require.NoError(t, err)
		assert.Less(t, time.Since(start), time.Second, "it does not wait for the backend that it leaves")
		assert.Contains(t, strings.Join(made.Warnings, "\n"), `its build was "b1" when it was live, and is now unknown (the reply has no x-revision)`)
	})
}

func TestARecoveryAsksForTheBuildFirst(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
		s.Network.Break(ct.Green, ct.Answers500)
		made, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		time.Sleep(900 * time.Millisecond) // The way back has been checked, and the release is about to fail.
		s.Network.Deploy(ct.Blue, "b3")

		s.Eventually("it has a recovery", func() bool { return s.Release(made.Version).Recovery != nil })
		recovery := s.Release(made.Version).Recovery
		assert.Equal(t, release.Held, recovery.State)
		assert.Contains(t, recovery.Detail, `its build was "b1" when it was live, and is now "b3"`)
	})
}

func TestSeveralBuildsBehindOneAddressAreMixed(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
		s.Network.Deploy(secondGreen, "b2", "b1", "b2")
		_, err := switchToRevision(s, "book", "green", "b2", api.Options{})
		assert.Contains(t, s.Problem(api.WrongRevision, err).Detail, `"b1" at 10.0.2.2:80`)

		s.Network.Deploy(ct.Blue, "b0", "b1")
		s.MustSwitch("book", "green")
		assert.Equal(t, []string{"b0", "b1"}, s.Head().LiveRevisions("book", "blue"))
		_, err = s.Rollback("book", ct.Wait)
		assert.NoError(t, err, "users have had both")
	})
}

func TestOnlyTheInstanceMayWriteTheRevisionHeader(t *testing.T) {
	for config, want := range map[string]string{
		strings.Replace(builtBook, "X-Revision", "server", 1):                                       "server cannot name a build",
		strings.Replace(builtBook, "X-Revision", "a b", 1):                                          "is not a header's name",
		builtBook + "    response_headers: {set: {X-Revision: b2}}\n":                               "response_headers sets x-revision",
		builtBook + "    routes: [{match: {path: /}, response_headers: {add: {x-revision: b2}}}]\n": "response_headers sets x-revision",
	} {
		s := ct.New(t)
		s.Start()
		_, err := s.Apply(config, api.Options{})
		assert.ErrorContains(t, err, want)
	}
}
