# The benchmark, and the linters for its two peers. Needs Linux, Node 20 or later, Python and openssl.
# docs/performance.md describes it; `make bench BENCH=--help` lists its flags.

PYTHON ?= python3

BENCH_FUNCTIONS := $(patsubst functions/%/,--package tocsin-%,$(wildcard functions/*/))
PYTHON_PEER := tests/bench/peers/python
PYTHON_PEER_TOOLS := .tools/bench/installed
NODE_PEER := tests/bench/peers/typescript
NODE_PEER_TOOLS := $(NODE_PEER)/node_modules/.package-lock.json

.PHONY: bench lint-bench

# The functions are built apart, so that the benchmark's dependencies add no features to theirs.
bench: $(PYTHON_PEER_TOOLS) $(NODE_PEER_TOOLS) ## Measure speed and cost, beside two Powertools peers
	cargo build --release --locked $(BENCH_FUNCTIONS)
	cargo build --locked --bin tocsin
	cd $(NODE_PEER) && node build.mjs
	cargo run --release --locked --package tocsin-bench -- $(BENCH)

lint-bench: $(PYTHON_PEER_TOOLS) $(NODE_PEER_TOOLS)
	.tools/bench/bin/ruff check --no-cache $(PYTHON_PEER)
	.tools/bench/bin/ruff format --no-cache --check $(PYTHON_PEER)
	.tools/bench/bin/mypy --config-file $(PYTHON_PEER)/mypy.ini $(PYTHON_PEER)
	cd $(NODE_PEER) && node_modules/.bin/tsc && node_modules/.bin/biome ci

$(PYTHON_PEER_TOOLS): $(PYTHON_PEER)/requirements.txt
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(NODE_PEER_TOOLS): $(NODE_PEER)/package-lock.json
	cd $(NODE_PEER) && npm ci
