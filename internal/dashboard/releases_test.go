package dashboard_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
)

func TestASwitchThatAPersonUndidSaysSo(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.MustSwitch("book", "green")
		b := in.tab()
		assert.Equal(t, "v2 verified switch, book on green", b.open("/ui/releases/v2").heading())

		in.Proxy("b").Freeze(true)
		_, err := in.Rollback("book", api.Options{Reason: "the cart is empty"})
		require.NoError(t, err)
		assert.Contains(t, b.open("/ui/releases/v2").text(), "undid it with v3, which is not proven (pending): the cart is empty")

		in.Proxy("b").Freeze(false)
		in.Eventually("the rollback is proven", func() bool { return in.Release("v3").Status.Succeeded() })
		undone := b.open("/ui/releases/v2")
		assert.Contains(t, undone.heading(), "undone")
		assert.Contains(t, undone.text(), "undid it with v3: the cart is empty")
		assert.Contains(t, undone.html, `href="/ui/releases/v3"`)
		assert.Empty(t, undone.buttons())
		assert.Contains(t, b.open("/ui/releases/v3").html, `href="/ui/releases/v2"`)
		assert.Contains(t, b.open("/ui/releases").text(), "undone by v3")
	})
}

func TestASwitchThatAGuardUndidSaysWhy(t *testing.T) {
	install(t, sim.Book+"    guard: {watch: 5m}\n", func(t *testing.T, in *installation) {
		in.MustSwitch("book", "green")
		in.Eventually("the guard rolls back", func() bool {
			in.Proxy("a").Serve("book_green", 10, 10)
			return in.Head().Version() == "v3"
		})
		assert.Regexp(t, `Undone: .* undid it with v3.*requests to green failed`, in.tab().open("/ui/releases/v2").text())
	})
}

func TestARepeatedSwitchSaysThatTheTrafficHasMovedSince(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.leaveFailedSwitch()
		in.Network.Break(sim.Green, sim.Healthy)
		require.Equal(t, "v3", in.MustSwitch("book", "green").Version)
		_, err := in.Rollback("book", sim.Wait)
		require.NoError(t, err)

		assert.Contains(t, in.tab().open("/ui/releases/v3").text(), "The traffic has moved again since, in v4")
	})
}

func TestEachStepOfAnAbortedRolloutIsUndone(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.pauseRollout(sim.Admin, "book")
		b := in.tab()
		b.open("/ui/").press("Resume").submit()
		in.Eventually("the second step is published", func() bool { return in.Head().Version() == "v3" })
		b.open("/ui/").press("Abort").submit()

		assert.True(t, in.Release("v2").IsUndone())
		assert.True(t, in.Release("v3").IsUndone())
		assert.Empty(t, in.Release("v1").UndoneBy)
	})
}

func TestAReleaseSaysWhichOfItsServicesWereUndoneOrHaveMovedOn(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.MustSwitch("book,shop", "green")
		_, err := in.Rollback("shop", sim.Wait)
		require.NoError(t, err)
		b := in.tab()
		assert.Contains(t, b.open("/ui/releases/v2").heading(), "partly undone")
		assert.Contains(t, b.open("/ui/releases/v2").text(), "with v3, for shop only")

		_, err = in.Rollback("book", sim.Wait)
		require.NoError(t, err)
		assert.True(t, in.Release("v2").IsUndone())

		in.MustSwitch("shop", "green")
		assert.Contains(t, b.open("/ui/releases/v3").text(), "The traffic has moved again since, in v5")
	})
}

var versionPattern = regexp.MustCompile(`<th scope="row"><a href="/ui/releases/(v\d+)"`)

func (v view) versions() []string {
	var versions []string
	for _, match := range versionPattern.FindAllStringSubmatch(v.html, -1) {
		versions = append(versions, match[1])
	}
	return versions
}

func TestReleasesAreFoundByServiceStatusAndDate(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.leaveFailedSwitch()
		in.Stop()
		time.Sleep(24 * time.Hour) // The fake clock began on 2000-01-01.
		in.Start()
		in.MustSwitch("shop", "green")
		b := installOver(in.Site).tab()

		for query, want := range map[string][]string{
			"service=shop":                  {"v3", "v1"},
			"status=failed":                 {"v2"},
			"since=2000-01-02":              {"v3"},
			"until=2000-01-01":              {"v2", "v1"},
			"until=2000-01-01T12:00:00Z":    {"v2", "v1"},
			"service=shop&until=2000-01-01": {"v1"},
		} {
			assert.Equal(t, want, b.open("/ui/releases?"+query).versions(), query)
		}
		for query, want := range map[string]string{
			"service=shop&status=failed":        "No release matches",
			"since=yesterday":                   `since: "yesterday" is not a date`,
			"since=2000-01-02&until=2000-01-01": "is after until",
			"status=good":                       `"good" is unknown`,
			"service=shoq":                      "No search was made",
			"next=v2&previous=v1":               "cannot be given with next",
		} {
			assert.Contains(t, b.open("/ui/releases?"+query).text(), want, query)
		}
	})
}

func TestReleasesArePagedBothWaysWithTheirFilter(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		for i := range 105 {
			in.MustSwitch("book", []string{"green", "blue"}[i%2])
			if i == 80 {
				in.MustSwitch("shop", "green")
			}
		}

		first := in.tab().open("/ui/releases?service=book")
		assert.Equal(t, []string{"Older"}, first.buttons())
		second := first.press("Older")
		last := second.press("Older")
		assert.Equal(t, []string{"v6", "v5", "v4", "v3", "v2", "v1"}, last.versions())
		assert.Equal(t, []string{"Newest", "Newer"}, last.buttons())

		assert.Equal(t, second.versions(), last.press("Newer").versions())
		again := last.press("Newer").press("Newer")
		assert.Equal(t, first.versions(), again.versions())
		assert.Equal(t, []string{"Newest", "Older"}, again.buttons())
	})
}
