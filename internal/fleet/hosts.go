package fleet

import (
	"context"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/verify"
)

const (
	// hostReadsPerView is how many proxies are asked what they see of the instances.
	hostReadsPerView = 3
	hostReadTimeout  = 2 * time.Second
	hostPollInterval = time.Second
)

// hostSample is what a few proxies see of one instance.
type hostSample struct {
	checked             bool   // Some proxy has finished a health check of it.
	passes              bool   // Some proxy's check finds it ready.
	failedBy, ejectedBy string // The id of a proxy, if there is such a proxy.
	successes, errors   uint64
}

func (s hostSample) with(proxy string, host verify.Host) hostSample {
	s.checked = s.checked || !host.Checking
	s.passes = s.passes || (!host.Checking && !host.FailsCheck)
	s.successes += host.Successes
	s.errors += host.Errors
	if host.FailsCheck && !host.Checking {
		s.failedBy = proxy
	}
	if host.Ejected {
		s.ejectedBy = proxy
	}
	return s
}

// readHosts asks a few proxies of each view about the instances. The result is by cluster and address.
func (in *Instances) readHosts(ctx context.Context, h *head.Head) map[string]map[string]hostSample {
	ctx, cancel := context.WithTimeout(ctx, hostReadTimeout)
	defer cancel()

	var (
		mu      sync.Mutex
		samples = map[string]map[string]hostSample{}
		reads   sync.WaitGroup
	)
	for _, proxy := range in.someAdmins(h) {
		reads.Go(func() {
			clusters, _ := in.client.readHosts(ctx, proxy) // A proxy that does not answer adds nothing.
			mu.Lock()
			defer mu.Unlock()
			for cluster, hosts := range clusters {
				if samples[cluster] == nil {
					samples[cluster] = map[string]hostSample{}
				}
				for address, host := range hosts {
					samples[cluster][address] = samples[cluster][address].with(proxy.id, host)
				}
			}
		})
	}
	reads.Wait()
	return samples
}

func (in *Instances) someAdmins(h *head.Head) []admin {
	var admins []admin
	perView := map[string]int{}
	for _, member := range in.roster.connectedEnvoys() {
		proxy := adminOf(h, member.Proxy)
		view := h.Set.Resolve(member.View())
		if proxy.origin != "" && !member.Held() && perView[view] < hostReadsPerView {
			perView[view]++
			admins = append(admins, proxy)
		}
	}
	return admins
}

// PollProxyChecks tells discovery the results of the health checks that the proxies run, until ctx ends.
func (in *Instances) PollProxyChecks(ctx context.Context) {
	loop.Every(ctx, hostPollInterval, func() {
		h := in.head()
		if h.Config == nil || !h.Config.HasProxyChecks() {
			return
		}
		samples := in.readHosts(ctx, h)
		in.catalog.SetPassesForClients(passesOf(samples)) // First, so that clients have an instance by the time that it passes the gate.
		for cluster, hosts := range samples {
			in.catalog.SetProxyChecks(cluster, checkResults(hosts))
		}
	})
}

// passesOf returns, by cluster and for each address that was checked, whether some proxy finds the instance ready.
func passesOf(samples map[string]map[string]hostSample) map[string]map[string]bool {
	passes := map[string]map[string]bool{}
	for cluster, hosts := range samples {
		passes[cluster] = map[string]bool{}
		for address, seen := range hosts {
			if seen.checked {
				passes[cluster][address] = seen.passes
			}
		}
	}
	return passes
}

// checkResults returns, for each address that was checked, "" or why the instance is not ready.
func checkResults(hosts map[string]hostSample) map[string]string {
	results := map[string]string{}
	for address, seen := range hosts {
		if seen.failedBy != "" {
			results[address] = "it fails the health check of the proxy " + seen.failedBy
		} else if seen.checked {
			results[address] = ""
		}
	}
	return results
}
