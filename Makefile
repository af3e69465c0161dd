# Each recipe that needs Envoy gets it first, and fails if it cannot.
WITH_ENVOY = ENVOY_BIN=$$(scripts/envoy) && export ENVOY_BIN &&

# Seeds the property tests and the faults.
SEED = 1
# How many faults "make faults" gives the replicas. The single server gets a quarter as many.
FAULTS = 200

.PHONY: build dist demo check test test-integrations test-lab faults bench soak lint

build:
	go build -o bin/controlplane ./cmd/controlplane

TARGETS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	scripts/dist dist $(TARGETS)

demo: build
	@$(WITH_ENVOY) exec bin/controlplane demo $(DEMO_FLAGS)

# The tests that need no Envoy and no etcd. To be quick, it draws fewer cases for each
# property and leaves out the tests in SLOW_TESTS. "make test" runs everything in full.
SLOW_TESTS := ^TestABatchMayBeLargerThanARequestToEtcd|^TestAFlippedBitAnywhere|^TestAWholeFileIsNever
SLOW_TESTS := $(SLOW_TESTS)|^TestOnlyTheServicesThatMovedLast|^TestIDsThatNeverReturn
SLOW_TESTS := $(SLOW_TESTS)|^TestDiffAndUndoCoverEveryField|^TestTheLimiterKeepsItsBounds|^TestOneInstancesChangeAmongTenThousand
SLOW_TESTS := $(SLOW_TESTS)|^TestTheListOfRolloutsKeepsItsFilter|^TestReleasesArePagedBothWays|^TestAStreamThatBreaksTheRules
check:
	GORACE=atexit_sleep_ms=0 RAPID_SEED=$(SEED) RAPID_CHECKS=15 \
	  go test -race -count=1 -vet=off -tags noetcd -skip '$(SLOW_TESTS)' $$(go list ./... | grep -v '/test/e2e$$')

test:
	scripts/tool etcd
	scripts/tool pebble
	$(WITH_ENVOY) RAPID_SEED=$(SEED) go test -race -count=1 -parallel 4 -timeout 20m ./...
	go test -count=1 -run TestSimulated ./internal/rollout

# The sources, the dashboard, the packages and the manual against the real thing, in a network namespace. Needs Linux.
test-integrations:
	for tool in chromium consul dnsmasq etcd grpcio-python ip kube-apiserver nfpm pebble prometheus promtool rnacos; do scripts/tool $$tool || exit; done
	go mod download
	$(WITH_ENVOY) go test -race -count=1 -parallel 2 -timeout 20m -tags integrations -exec $(CURDIR)/scripts/isolated -run Integration ./test/e2e $(TEST_FLAGS)

# Needs Docker with Compose, and the lab's ports.
test-lab:
	go test -race -count=1 -timeout 20m -tags lab ./labs/...

# Needs Linux.
faults:
	scripts/tool etcd
	$(WITH_ENVOY) RAPID_SEED=$(SEED) go test -race -count=1 -timeout 0 -v -run TestFaults ./test/e2e -faults $(FAULTS)

# The commit of the last release, which "make bench" builds and runs beside today's code.
RELEASED = cf5618a

bin/controlplane-$(RELEASED):
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && \
	  git archive --output "$$source/source.tar" $(RELEASED) && \
	  tar -C "$$source" -xf "$$source/source.tar" && \
	  go build -C "$$source" -buildvcs=false -o "$(CURDIR)/$@" ./cmd/controlplane

# Needs Linux, 16 GB of memory and 11,000 files a process. With QUICK=1 it measures only the targets.
bench: build bin/controlplane-$(RELEASED)
	etcd=$$(scripts/tool etcd) && $(WITH_ENVOY) go run ./test/bench --plan $(if $(QUICK),quick,full) \
	  --released bin/controlplane-$(RELEASED) --envoy "$$ENVOY_BIN" --etcd "$$etcd" $(BENCH_FLAGS)

soak: build
	go run ./test/bench soak

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "Run gofmt -w on: $$unformatted"; exit 1; }
	go mod tidy -diff
	lint=$$(scripts/tool golangci-lint) && "$$lint" run ./...
