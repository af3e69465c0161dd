package fleet

import (
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

// TooLarge reports whether a proxy's metrics were refused for their size, during a recent drain or rollout.
func (m *Metrics) TooLarge(proxy release.Proxy) bool {
	return proxy.Sink && m.meters.TooLarge(verify.Node{Group: proxy.Group, ID: proxy.ID}, time.Now())
}
