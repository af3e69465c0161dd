package dashboard_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
)

const bookPage = "/ui/service?name=book"

func (v view) side(backend string) view { return v.part(`<tr data-backend="`+backend+`">`, "</tr>") }

func TestAServicesTrafficIsUnknownUntilItIsMeasured(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		b := in.tab()
		opened := time.Now()
		page := b.open(bookPage)
		assert.Less(t, time.Since(opened), time.Second, "the page waits for no measurement")
		assert.Equal(t, "bluelive 1 of 1 ready unknown", page.side("blue").text())
		assert.Contains(t, page.text(), "Proxies with no figures yet: 2")

		watch := func(failed float64) {
			for range 4 {
				for range 30 {
					in.Proxy("a").Serve("book_blue", 10, failed)
					time.Sleep(100 * time.Millisecond)
				}
				page = b.open(bookPage)
			}
		}
		watch(0)
		assert.Regexp(t, `(9\d|10\d)\.\d/s.* 0 of \d+ \(0%\)`, page.side("blue").text())
		assert.Contains(t, page.text(), "on every proxy")

		in.Proxy("b").Disconnect()
		watch(5)
		watch(5)
		assert.Contains(t, page.side("blue").text(), "(50%)", "the good requests of before are forgotten")
		assert.Contains(t, page.text(), "Proxies with no figures: 1")
	})
}

func TestAServicesPageShowsItsTroubleAndItsHistory(t *testing.T) {
	install(t, sim.Book+sim.Shop, func(t *testing.T, in *installation) {
		in.MustSwitch("shop", "green")
		assert.Contains(t, in.tab().open(bookPage).buttons(), "Switch to green")
		in.Proxy("b").Freeze(true)
		_, err := in.Switch("book", "green", api.Options{Force: true, Reason: "build 7"})
		require.NoError(t, err)
		time.Sleep(5 * time.Minute)

		page := in.tab().open(bookPage)
		assert.Contains(t, page.text(), "Not certain")
		assert.Contains(t, page.element("ul", "troubles").text(), "v3")
		history := page.part("<h2>Latest releases", "</table>").text()
		assert.Contains(t, history, "build 7")
		assert.NotContains(t, history, "v2")

		_, err = in.Freezer.Freeze(sim.Admin, api.Reason{})
		require.NoError(t, err)
		assert.Empty(t, in.tab().open(bookPage).part(`<div class="title">`, "</div>").buttons())
		assert.Contains(t, in.tab().open("/ui/service?name=bok").text(), "bok")
	})
}

func TestAServicesPageNamesEachSidesBuild(t *testing.T) {
	install(t, strings.Replace(sim.Book, "{path: /}", "{path: /, revision_header: x-revision}", 1), func(t *testing.T, in *installation) {
		in.Network.Deploy(sim.Blue, "b1")
		in.Network.Deploy(sim.Green, "<b2>")
		time.Sleep(time.Second)

		page := in.tab().open(bookPage)
		assert.Contains(t, page.side("blue").text(), `build "b1"`)
		assert.Contains(t, page.side("green").text(), `build "<b2>"`)
	})
}

const bookRoutes = `    request_headers: {set: {x-key: SECRET-header}}
    routes:
      - match: {prefix: /admin, headers: {x-pass: SECRET-match}}
        timeout: 3s
        forward_auth: {url: "http://10.0.9.1:80/check?token=SECRET-url"}
      - {match: {path: /old}, respond: {status: 410, body: "<b>gone</b>"}}
`

func TestAServicesRoutesAreShownWithoutTheirSecrets(t *testing.T) {
	install(t, sim.Book+bookRoutes+sim.Shop, func(t *testing.T, in *installation) {
		const asked = bookPage + "&url=http://any.test:8080/cart"
		admin := in.tabOf(api.Grant{Name: "root", Role: api.Admin})
		assert.Contains(t, admin.open(bookPage).text(), "SECRET-header")

		reader := in.tabOf(api.Grant{Name: "viewer", Role: api.Reader})
		page := reader.open(asked)
		assert.NotContains(t, page.html, "SECRET")
		assert.Regexp(t, `the path /old.*<b>gone</b>.* the prefix /admin with the header x-pass.*forward_auth.*timeout: 3s the prefix /.*x-key":"\(hidden`,
			page.element("table", "routes").text())
		assert.Regexp(t, "book, the service's own: the prefix / .*x-key.* blue 100%", page.part(`<div id="answer">`, "</dl>").text())
		assert.NotContains(t, page.buttons(), "Start a rollout")
		assert.Contains(t, admin.open(asked).part(`<div id="answer">`, "</dl>").text(), "SECRET-header", "hiding changes no config")

		assert.Contains(t, reader.open(bookPage+"&url=any.test:8080/shop").text(), "Another service takes it: shop")
		assert.Contains(t, reader.open(bookPage+"&url=any.test:8080/old").text(), "the proxy answers, as respond says")
		assert.Contains(t, reader.open(bookPage+"&url=ftp://x").element("p", "answer").text(), "is not a URL")
	})
}

func TestAServiceWithNoBackendHasAPage(t *testing.T) {
	install(t, sim.Book+"  robots: {prefix: /robots.txt, respond: {status: 200}}\n", func(t *testing.T, in *installation) {
		page := in.tab().open("/ui/service?name=robots")
		assert.Contains(t, page.text(), "It has no backend")
		assert.NotContains(t, page.buttons(), "Start a rollout")
	})
}

// bookWithInstances gives blue many instances.
func bookWithInstances(count int) string {
	addresses := make([]string, count)
	for i := range addresses {
		addresses[i] = fmt.Sprintf(`"10.1.%d.%d:80"`, i/250, i%250+1)
	}
	return strings.Replace(sim.Book, `"`+sim.Blue+`"`, strings.Join(addresses, ","), 1)
}

func TestAServicesInstancesComeInPages(t *testing.T) {
	install(t, bookWithInstances(30), func(t *testing.T, in *installation) {
		rows := func(page view) int {
			return strings.Count(page.element("table", "instance-list").html, `<th scope="row">`)
		}
		b := in.tab()
		page := b.open(bookPage)
		assert.Contains(t, page.side("blue").text(), "30 of 30 ready")
		assert.Equal(t, 20, rows(page))
		assert.Equal(t, 11, rows(page.press("More instances")))
		assert.Equal(t, 10, rows(b.open(bookPage+"&backend=blue").press("More instances")))
		assert.Contains(t, b.open(bookPage+"&not_ready=1").text(), "No listed instance is unready")

		assert.NotContains(t, page.text(), "Answering")
		checked := page.press("Check whether they answer")
		assert.Contains(t, checked.text(), "Answering")
		assert.Contains(t, checked.text(), "This page does not refresh")
	})
}

func BenchmarkAServicesPage(b *testing.B) {
	var manyServices strings.Builder
	for i := range 10_000 - 1 {
		fmt.Fprintf(&manyServices, "  s%d: {hosts: [s%[1]d.test], backends: {blue: {static: [\"10.0.3.1:80\"]}}}\n", i)
	}

	for name, config := range map[string]string{"10000 instances": bookWithInstances(10_000), "10000 services": sim.Book + manyServices.String()} {
		b.Run(name, func(b *testing.B) {
			s := sim.New(b)
			s.Start()
			_, err := s.Apply(config, api.Options{})
			require.NoError(b, err)

			tab := installOver(s).tab()
			for b.Loop() {
				require.Contains(b, tab.open(bookPage+"&url=any.test:8080/").html, "the service&#39;s own: the prefix /")
			}
		})
	}
}
