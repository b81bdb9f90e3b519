# Flotilla builds without cgo. Tools that the targets need are installed under .tools.
export CGO_ENABLED := 0

TOOLS := $(CURDIR)/.tools
CQLSH := $(TOOLS)/cqlsh/bin/cqlsh
CQLSH_VERSION := 6.2.2
LINT_VERSION := v2.16.0
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
GRPCURL_VERSION := v1.9.4
BUF_VERSION := v1.76.0
# Cassandra's Python driver, which cqlsh needs, has no build for a later Python.
PYTHON ?= python$(shell cat .python-version)
DATA ?= .data

.PHONY: build run test test-clients fixture lint generate differential jepsen jepsen-mutants import fuzz clean
.PHONY: bench bench-all bench-shapes bench-memory bench-ttl bench-growth bench-join bench-chart
.PHONY: bench-vectors bench-views bench-indexes bench-ranges stress rolling-restart bench-backup

build:
	go build -o bin/flotilla ./cmd/flotilla

# Three nodes, an example, and a cqlsh prompt.
run: build $(CQLSH)
	@docs/examples/run.sh bin/flotilla $(CQLSH) $(DATA)

# The cluster tests wait on timers for much of their time, so more of them run at once than there may be cores.
test: $(CQLSH)
	go test -timeout 20m -parallel 3 ./...

# The tests that need more than Go and Python: Java with Maven, Node, and Chromium.
test-clients: $(CQLSH)
	go test -p 1 -timeout 20m -tags drivers $$(git grep -l '^//go:build drivers' | xargs -n1 dirname | sort -u | sed 's|^|./|')

# Writes the data folders that later releases must open, and tests them. docs/formats.md says when.
fixture:
	@test -n '$(RELEASE)' || { echo 'name the release, as in: make fixture RELEASE=0.2.0' >&2; exit 2; }
	go test ./tests/upgrade -count 1 -run TestWriteFixture -release '$(RELEASE)'
	go test ./tests/upgrade -count 1

# The tags bring in the files that a plain build leaves out.
lint: $(LINT)
	go vet -tags deploy,drivers,faults,profile ./...
	$(LINT) run --build-tags deploy,drivers,faults,profile

# Regenerates api/ from proto/. The result is committed.
generate:
	GOBIN=$(TOOLS)/bin go install github.com/bufbuild/buf/cmd/buf@$(BUF_VERSION)
	GOBIN=$(TOOLS)/bin go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
	GOBIN=$(TOOLS)/bin go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	GOBIN=$(TOOLS)/bin go install github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.1
	PATH=$(TOOLS)/bin:$$PATH buf lint
	PATH=$(TOOLS)/bin:$$PATH buf generate

bench: build
	go run ./tests/bench $(ARGS)

# Every workload, and then the main ones under other conditions. docs/performance.md describes each.
BENCH = go run ./tests/bench -results $(RESULTS) $(ARGS)
RESULTS ?= bin/bench-results.json
bench-all: build
	$(BENCH) -workloads '*'

bench-shapes: build
	go build -tags faults -o bin/flotilla-faults ./cmd/flotilla
	$(BENCH) -workloads write,read,lwt -in-flight 1
	$(BENCH) -workloads write,read,mixed -half-peak
	$(BENCH) -workloads write,read -token-blind
	$(BENCH) -workloads write,read -round-trip 1ms -binary bin/flotilla-faults
	$(BENCH) -workloads write,read -ranges 48
	$(BENCH) -workloads write,read -ranges 256
	$(BENCH) -workloads write,read -nodes 6
	$(BENCH) -workloads read,mixed -rows 10

bench-memory: build
	$(BENCH) -workloads read,mixed -memory-mib 256

bench-ttl: build
	$(BENCH) -mode disk -workloads ttl -rate 5000 -duration 4m

bench-growth: build
	$(BENCH) -workloads write -scale 22000000
	$(BENCH) -workloads ticks -scale 2000000

# How long a fourth node takes to get its share of 2 GiB.
bench-join: build
	$(BENCH) -mode join

bench-chart:
	$(BENCH) -mode chart > docs/performance.svg

# What a split, many ranges and deleted data cost. It takes about seven minutes, and 8 GiB of disk under TMPDIR.
bench-ranges:
	go test ./tests/bench/ranges -bench . -benchtime 1x -timeout 0 -args $(ARGS)

bench-backup:
	go test ./tests/backup -run TestSpeed -timeout 0 -v -args -speed-rows 2000000 $(ARGS)

# Needs ARGS='-cassandra HOST'.
import:
	go test ./tests/backup -run TestImportFromCassandra -timeout 0 -v -args -import-rows 1000000 $(ARGS)

# Needs ARGS='-cassandra HOST'. tests/differential/doc.go describes it.
differential:
	go test ./tests/differential -timeout 0 -v -args $(ARGS)

# Fault runs, which docs/guarantees.md describes. Each leaves a page under reports/jepsen.
SEEDS ?= 100
CLUSTERS ?= 6
jepsen:
	cd tests/jepsen && go test -run TestLong -timeout 0 -seeds $(SEEDS) -parallel $(CLUSTERS) $(ARGS)

jepsen-mutants:
	cd tests/jepsen && go test -run TestMutants -timeout 0 -v -mutants $(ARGS)

# What clients see when a leader is lost, a follower is slow, or the load surges.
stress: build
	go build -tags faults -o bin/flotilla-faults ./cmd/flotilla
	go run ./tests/bench -mode failover,follower -binary bin/flotilla-faults $(ARGS)
	go run ./tests/bench -mode surge,connections $(ARGS)

# What clients see while each node in turn is stopped with SIGTERM and started again.
rolling-restart: build
	go run ./tests/bench -mode rolling $(ARGS)

bench-indexes: build
	$(BENCH) -workloads index-equal,index-range,index-equal-one,index-write -duration 5s

# A view's build, and a delete of a million of its rows.
bench-views:
	go test ./tests/cluster -run '^$$' -bench ViewWork -benchtime 1x -v

# Recall and speed of ORDER BY ... ANN OF.
VECTORS ?= 100000
bench-vectors: build
	go run ./tests/bench -vectors $(VECTORS) $(ARGS)

FUZZTIME ?= 1m
fuzz:
	@git grep -oE '^func Fuzz\w+' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		echo "$$file $$name"; go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) || exit; \
	done

clean:
	rm -rf bin dist $(TOOLS)

$(TOOLS)/grpc-python/installed: docs/examples/grpc/python/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(TOOLS)/grpcurl/grpcurl:
	GOBIN=$(@D) go install github.com/fullstorydev/grpcurl/cmd/grpcurl@$(GRPCURL_VERSION)

$(CQLSH):
	$(PYTHON) -m venv $(TOOLS)/cqlsh
	$(TOOLS)/cqlsh/bin/pip install --quiet --disable-pip-version-check cqlsh==$(CQLSH_VERSION)

$(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint:
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

include deploy/deploy.mk
