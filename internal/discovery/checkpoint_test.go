package discovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
)

// disk holds the saved shards as JSON, by number.
type disk map[int][]byte

func (d disk) save(shards Shards) (err error) {
	for n, records := range shards {
		if d[n], err = json.Marshal(records); err != nil {
			return err
		}
	}
	return nil
}

func (d disk) load(t require.TestingT) Checkpoint {
	var all []*Record
	for _, text := range d {
		var records []*Record
		require.NoError(t, json.Unmarshal(text, &records))
		all = append(all, records...)
	}
	return Join(all)
}

// checkpointOf takes a catalog's first checkpoint.
func checkpointOf(t *testing.T, c *Catalog) Checkpoint {
	d := disk{}
	_, err := c.Checkpoint(d.save)
	require.NoError(t, err)
	return d.load(t)
}

// world is the sources and the instances around a catalog.
type world struct {
	reports sync.Map // By the backend's DNS name: Report.
	broken  sync.Map // By address: whether it still answers.
}

func (w *world) open(from Checkpoint) *Catalog {
	return Open(Options{
		Log:              slog.New(slog.DiscardHandler),
		EmptyGracePeriod: time.Second,
		Watch:            func(_ context.Context, b spec.Backend, report Report) { w.reports.Store(b.DNS, report) },
		Check: func(_ context.Context, _ spec.Service, address string, _ bool) error {
			answers, broken := w.broken.Load(address)
			switch {
			case !broken:
				return nil
			case answers.(bool):
				return fmt.Errorf("it failed at %s", time.Now())
			}
			return unanswered{errors.New("it gave no answer")}
		},
		HasTraffic: func(string, string) bool { return true },
	}, from)
}

func (w *world) report(name string, instances ...Instance) {
	synctest.Wait()
	if report, watched := w.reports.Load(name); watched {
		report.(Report)(instances, nil)
	}
}

var everySecond = &spec.Health{By: spec.ByControlPlane, Interval: spec.Duration(time.Second), Failures: 1, Successes: 1}

// drawConfig draws from so few names that a cluster often changes its source, its checks or its service.
func drawConfig(t *rapid.T) *spec.Config {
	config := &spec.Config{Services: map[string]spec.Service{}}
	for _, cluster := range rapid.Permutation([]string{"a", "b", "c"}).Draw(t, "clusters")[:rapid.IntRange(1, 3).Draw(t, "count")] {
		backend := rapid.SampledFrom([]spec.Backend{{Registry: "web"}, {DNS: cluster}, {Static: []string{"10.0.0.1:80"}}}).Draw(t, "source")
		backend.Cluster = cluster
		config.Services[fmt.Sprint("s", len(config.Services))] = spec.Service{
			Hosts:    []string{"*"},
			Health:   rapid.SampledFrom([]*spec.Health{nil, everySecond}).Draw(t, "health"),
			Backends: map[string]spec.Backend{"only": backend},
		}
	}
	return config
}

func TestTheSavedShardsAlwaysMakeTheWholeState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			var w world
			stored := disk{}
			config := drawConfig(t)
			c := w.open(Checkpoint{})
			defer func() { c.Close() }()
			c.Configure(config)

			number := rapid.IntRange(1, 4)
			checkpoint := func(t *rapid.T) {
				synctest.Wait()
				c.Endpoints() // This starts the checks, which must not end between the checkpoint and the comparison.
				synctest.Wait()
				_, err := c.Checkpoint(stored.save)
				require.NoError(t, err)
				requireWholeState(t, c, config, stored.load(t))
			}
			t.Repeat(map[string]func(*rapid.T){
				"register": func(t *rapid.T) {
					reg := registration(number.Draw(t, "address"))
					reg.ID = fmt.Sprint(number.Draw(t, "id"))
					reg.Weight = uint32(number.Draw(t, "weight"))
					reg.Unready = rapid.SampledFrom([]string{"", "", "it is starting"}).Draw(t, "unready")
					reg.TTL = spec.Duration(2 * time.Second)
					register(t, c, reg)
				},
				"deregister": func(t *rapid.T) { c.Deregister("web", fmt.Sprint(number.Draw(t, "id"))) },
				"report": func(t *rapid.T) {
					var instances []Instance
					for _, n := range rapid.SliceOfN(number, 0, 3).Draw(t, "instances") {
						instance := registration(n).Instance
						instance.Priority = rapid.Uint16Max(1).Draw(t, "priority") // So one instance decides whether another is served.
						instances = append(instances, instance)
					}
					for _, name := range []string{"a", "b", "c"} {
						w.report(name, instances...)
					}
				},
				"break": func(t *rapid.T) {
					w.broken.Store(registration(number.Draw(t, "address")).Address, rapid.Bool().Draw(t, "answers"))
				},
				"mend": func(t *rapid.T) { w.broken.Delete(registration(number.Draw(t, "address")).Address) },
				"wait": func(*rapid.T) { time.Sleep(1500 * time.Millisecond) },
				"configure": func(t *rapid.T) {
					config = drawConfig(t)
					c.Configure(config)
				},
				"fail to save": func(*rapid.T) { _, _ = c.Checkpoint(func(Shards) error { return errors.New("the disk is full") }) },
				"": func(t *rapid.T) { // This runs after each action.
					if rapid.Bool().Draw(t, "save") {
						checkpoint(t)
					}
				},
				"crash": func(t *rapid.T) {
					c.Close()
					c = w.open(stored.load(t))
					c.Configure(config)
				},
			})
			checkpoint(t)
		})
	})
}

// requireWholeState compares a checkpoint, the endpoints and the pools with what a walk over everything finds.
func requireWholeState(t *rapid.T, c *Catalog, config *spec.Config, saved Checkpoint) {
	c.mu.Lock()
	defer c.mu.Unlock()

	var registered []Registration
	for name, set := range c.registry.names {
		for _, reg := range set.byID {
			registered = append(registered, Registration{Instance: reg.Instance, TTL: reg.TTL, Run: reg.Run})
		}
		require.Equal(t, !set.fillingUntil.IsZero(), saved.Filling[name])
	}
	require.ElementsMatch(t, registered, saved.Registry["web"])
	require.True(t, c.registry.coldStartAt.Equal(saved.ColdStartAt))

	require.Len(t, c.pools, len(config.Services))
	var wantSaved []string
	for name, service := range config.Services {
		backend := service.Backends["only"]
		p := c.pools[backend.Cluster]
		require.Equal(t, poolKey(service, backend), p.key)
		require.Equal(t, name, p.serviceName)
		if backend.Registry != "" && !c.dirty[p] {
			require.Len(t, p.listing.instances, len(registered))
		}
		if service.Fixed(backend) {
			continue
		}

		wantSaved = append(wantSaved, backend.Cluster)
		got := saved.Pools[backend.Cluster]
		require.NotNil(t, got)
		require.Equal(t, p.key, got.Key)
		require.Equal(t, p.active, got.InForce)
		require.Equal(t, p.served.Provisional, got.Served.Provisional)
		require.True(t, slices.Equal(p.served.Endpoints, got.Served.Endpoints))
		if backend.Registry == "" {
			require.True(t, slices.Equal(p.listing.instances, got.Instances))
		}
		requireSameChecks(t, p, got)
	}
	require.ElementsMatch(t, wantSaved, slices.Collect(maps.Keys(saved.Pools)))

	require.Subset(t, slices.Collect(maps.Keys(c.pools)), slices.DeleteFunc(slices.Collect(maps.Keys(c.endpoints)), func(cluster string) bool {
		return c.outdated[cluster]
	}))
	for cluster, p := range c.pools {
		require.True(t, c.outdated[cluster] || c.endpoints[cluster] == p.served, cluster)
	}
}

func requireSameChecks(t *rapid.T, p *pool, saved *savedPool) {
	tried := 0
	for address, c := range p.checks {
		if !c.readiness.tried {
			continue
		}
		tried++
		require.Contains(t, saved.Faults, address)
		require.Equal(t, c.unready() == "", saved.Faults[address] == "", address)
		require.Equal(t, c.id, saved.IDs[address])
		_, isKept := saved.Kept[address]
		require.Equal(t, p.kept[c] != nil, isKept, address)
	}
	require.Len(t, saved.Faults, tried)
}

func TestPromiseARegistryThatWasStillFillingIsProvisionalAfterARestart(t *testing.T) {
	for name, reportedBefore := range map[string]int{"one instance had reported": 1, "none had": 0} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provisional := func(c *Catalog) bool {
					pools, _ := c.Endpoints()
					return pools["registered"].Provisional
				}
				first := open(t, Checkpoint{})
				for n := range reportedBefore {
					register(t, first, registration(n))
				}
				saved := checkpointOf(t, first)
				time.Sleep(5 * time.Second)

				second := open(t, saved)
				register(t, second, registration(0))
				assert.True(t, provisional(second), "the other instances have had no time to report")
				for range 4 {
					time.Sleep(3 * time.Second)
					register(t, second, registration(0))
				}
				assert.False(t, provisional(second))
				assert.False(t, provisional(open(t, checkpointOf(t, second))))
			})
		})
	}
}

// In the fixture each backend has three instances. The third fails the check, which only the service "book" has.
func TestACheckpointOfFormat1IsServedAndBecomesShards(t *testing.T) {
	text, err := os.ReadFile("testdata/format1/config.yaml")
	require.NoError(t, err)
	config, err := spec.Parse("config.yaml", text)
	require.NoError(t, err)
	text, err = os.ReadFile("testdata/format1/checkpoint.json")
	require.NoError(t, err)
	var saved Checkpoint
	require.NoError(t, json.Unmarshal(text, &saved))

	all := []spec.Endpoint{{Address: "127.0.0.1:1", Weight: 1}, {Address: "127.0.0.1:2", Weight: 2}, {Address: "127.0.0.1:3", Weight: 3}}
	want := map[string]*spec.Pool{
		"book_blue":  {Endpoints: all[:2]},
		"book_green": {Endpoints: all[:2]},
		"shop_blue":  {Endpoints: all},
		"shop_green": {Endpoints: all},
	}
	silent := Options{
		Log:   slog.New(slog.DiscardHandler),
		Watch: func(context.Context, spec.Backend, Report) {},
		Check: func(ctx context.Context, _ spec.Service, _ string, _ bool) error {
			<-ctx.Done()
			return ctx.Err()
		},
	}
	for _, from := range []string{"format 1", "shards"} {
		c := Open(silent, saved)
		t.Cleanup(c.Close)
		c.Configure(config)

		pools, _ := c.Endpoints()
		assert.Equal(t, want, pools, from)
		for cluster, pool := range want {
			assert.Len(t, c.Members(cluster), len(all), "%s from %s", cluster, from)
			assert.Equal(t, len(pool.Endpoints), c.Status(cluster).Ready, "%s from %s", cluster, from)
		}
		saved = checkpointOf(t, c)
	}
}

func TestAChangeOfAnyPartOfARecordIsSaved(t *testing.T) {
	newRecord := func() *Record {
		return &Record{
			Address:      "10.0.0.1:80",
			Pool:         &poolState{},
			Registration: &Registration{},
			Listed:       &Instance{},
			Served:       &spec.Endpoint{},
			Check:        &savedCheck{},
		}
	}
	require.True(t, newRecord().sameAs(newRecord()))

	for name, change := range map[string]func(*Record){
		"cold start":   func(r *Record) { r.ColdStartAt = time.Now() },
		"filling":      func(r *Record) { r.Filling = true },
		"pool":         func(r *Record) { r.Pool.InForce = true },
		"registration": func(r *Record) { r.Registration.Run = "2" },
		"listed":       func(r *Record) { r.Listed.Zone = "a" },
		"restarts":     func(r *Record) { r.Listed.Restarts = new(0) },
		"withheld":     func(r *Record) { r.Served.Withheld = true },
		"not served":   func(r *Record) { r.Served = nil },
		"checked id":   func(r *Record) { r.Check.ID = "2" },
		"fault":        func(r *Record) { r.Check.Fault = "status 503" },
		"kept":         func(r *Record) { r.Check.KeptSince = time.Now() },
	} {
		changed := newRecord()
		change(changed)
		assert.False(t, newRecord().sameAs(changed), name)
	}
}

func TestOneInstancesChangeSavesOneShard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w world
		c := w.open(Checkpoint{})
		defer c.Close()
		backends := map[string]spec.Backend{"a": {Cluster: "a", DNS: "a"}, "b": {Cluster: "b", Registry: "web"}, "c": {Cluster: "c", Registry: "web"}}
		c.Configure(&spec.Config{Services: map[string]spec.Service{"s": {Hosts: []string{"*"}, Health: everySecond, Backends: backends}}})

		list := func(count int) {
			instances := make([]Instance, count)
			for n := range instances {
				instances[n] = registration(n).Instance
				instances[n].Restarts = new(3) // As from Kubernetes, each answer has its own pointers.
			}
			w.report("a", instances...)
		}
		join := func(n int) {
			reg := registration(n)
			reg.TTL = spec.Duration(time.Hour)
			register(t, c, reg)
		}
		shardsSaved := func() (count int) {
			c.Endpoints() // This starts the checks.
			time.Sleep(1500 * time.Millisecond)
			_, err := c.Checkpoint(func(shards Shards) error {
				count = len(shards)
				return nil
			})
			require.NoError(t, err)
			return count
		}

		list(20)
		for n := range 20 {
			join(n)
		}
		w.broken.Store(registration(0).Address, true) // Its fault has a new text at each check.
		require.Equal(t, ShardCount, shardsSaved())

		list(21)
		assert.Equal(t, 1, shardsSaved(), "a source lists one more")
		list(20)
		assert.Equal(t, 1, shardsSaved(), "and one fewer")
		join(20)
		assert.Equal(t, 1, shardsSaved(), "one registers, for two backends")
		c.Deregister("web", "20")
		assert.Equal(t, 1, shardsSaved(), "and leaves")
		w.broken.Store(registration(5).Address, true)
		assert.Equal(t, 1, shardsSaved(), "one fails its check in three backends")
		join(7)
		list(20)
		assert.Zero(t, shardsSaved(), "a heartbeat, and the same answer again")
	})
}

func TestAnEmptyAnswerIsAcceptedAfterTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w world
		c := w.open(Checkpoint{})
		defer c.Close()
		c.Configure(&spec.Config{Services: map[string]spec.Service{"s": {Backends: map[string]spec.Backend{"a": {Cluster: "registered", DNS: "a"}}}}})

		for range 2 {
			w.report("a", registration(1).Instance)
			require.Equal(t, 1, served(c))
			w.report("a")
			time.Sleep(c.EmptyGracePeriod / 2)
			assert.Equal(t, 1, served(c))
			time.Sleep(c.EmptyGracePeriod)
			assert.Zero(t, served(c))
		}
	})
}

// BenchmarkAmongStaticServices has 10,000 services, and one backend of the registry.
func BenchmarkAmongStaticServices(b *testing.B) {
	newConfig := func() *spec.Config {
		config := &spec.Config{Services: map[string]spec.Service{}}
		for n := range 10_000 {
			name := fmt.Sprint("s", n)
			config.Services[name] = spec.Service{Backends: map[string]spec.Backend{
				"blue":  {Cluster: name + "_blue", Static: []string{"10.0.0.1:80"}},
				"green": {Cluster: name + "_green", Static: []string{"10.0.0.2:80"}},
			}}
		}
		config.Services["s0"].Backends["green"] = spec.Backend{Cluster: "registered", Registry: "web"}
		return config
	}
	c := new(world).open(Checkpoint{})
	defer c.Close()
	configs := []*spec.Config{newConfig(), newConfig()}
	configs[1].Services["s1"].Backends["green"].Static[0] = "10.0.0.3:80"
	c.Configure(configs[0])
	c.Endpoints()

	b.Run("sweep", func(b *testing.B) {
		for b.Loop() {
			c.sweepOnce(time.Now())
		}
	})
	b.Run("one service edited", func(b *testing.B) {
		for n := 0; b.Loop(); n++ {
			c.Configure(configs[n%2])
			c.Endpoints()
		}
	})
	b.Run("one instance changed", func(b *testing.B) {
		for n := 0; b.Loop(); n++ {
			reg := registration(1)
			reg.Weight = uint32(1 + n%2)
			register(b, c, reg)
			c.Endpoints()
		}
	})
}
