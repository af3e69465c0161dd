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
	"example.com/controlplane/internal/snapshot"
)

func (in *installation) switchWithoutProof(service string) {
	_, err := in.Switch(service, "green", api.Options{OnFailure: "hold", Force: true})
	require.NoError(in.T, err)
	time.Sleep(time.Second)
}

func TestAProxyThatMissedAReleaseSaysWhatItLacksWithoutItsAdmin(t *testing.T) {
	for name, c := range map[string]struct {
		fault  func(*sim.Proxy)
		counts string
	}{
		"stopped":   {(*sim.Proxy).Kill, "0 behind 0 rejecting 1 lost"},
		"frozen":    {func(p *sim.Proxy) { p.Freeze(true) }, "1 behind 0 rejecting 0 lost"},
		"rejecting": {func(p *sim.Proxy) { p.RejectChanged(snapshot.RDS) }, "0 behind 1 rejecting 0 lost"},
	} {
		t.Run(name, func(t *testing.T) {
			install(t, bookAndShop, func(t *testing.T, in *installation) {
				in.MustSwitch("book", "green")
				in.Proxy("b").CutAdmin(true)
				c.fault(in.Proxy("b"))
				in.switchWithoutProof("shop")

				const lag = "has v2, needs v3: shop from blue to green"
				assert.Contains(t, in.tab().open("/ui/proxy?id=b").text(), lag+".")
				assert.NotContains(t, in.tab().open("/ui/proxy?id=a").text(), "behind")
				list := in.tab().open("/ui/proxies").text()
				assert.Contains(t, list, lag)
				assert.Contains(t, list, c.counts)
			})
		})
	}
}

func TestAProxyIsNotSaidToHaveAReleaseThatItRejected(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.Proxy("b").RejectChanged(snapshot.RDS)
		in.switchWithoutProof("shop")
		_, err := in.Apply(strings.Replace(bookAndShop, sim.Green, "10.0.2.2:80", 1), api.Options{OnFailure: "hold"})
		require.NoError(t, err)
		time.Sleep(time.Second)

		assert.Regexp(t, `has v1, needs v\d: shop from blue to green`, in.tab().open("/ui/proxy?id=b").text())
	})
}

func TestWhatALostProxyHasIsUnknownAfterARestart(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.Proxy("b").Kill()
		assert.Contains(t, in.tab().open("/ui/proxy?id=b").text(), "It had ACKed the config that is still the newest")

		in.Stop()
		in.Start()
		page := installOver(in.Site).tab().open("/ui/proxy?id=b").text()
		assert.Contains(t, page, "what it has is not known")
		assert.NotContains(t, page, "still the newest")
	})
}

func TestAProxysPageWithoutAnIdLeadsToTheList(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		assert.Equal(t, "Proxies", in.tab().open("/ui/proxy").heading())
	})
}

func TestProxiesArePagedWithTheirFilter(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		for i := range 52 {
			in.Connect(fmt.Sprintf("edge-%02d", i), "default")
		}
		in.Connect("z", "default")

		second := in.tab().open("/ui/proxies?match=edge").press("Next")
		assert.Equal(t, 2, strings.Count(second.html, `href="/ui/proxy?id=`))
		assert.Equal(t, []string{"First page"}, second.buttons())
		assert.Contains(t, second.press("First page").text(), "edge-00")
	})
}
