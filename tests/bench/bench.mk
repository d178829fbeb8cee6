# The benchmark, and the linters for its two peers. Needs Linux, Node 20 or later, Python and openssl.
# docs/performance.md describes it; `make bench-functions BENCH=--help` lists its flags.

PYTHON ?= python3

BENCH_FUNCTIONS := $(patsubst functions/%/,--package tocsin-%,$(wildcard functions/*/))
PYTHON_PEER := tests/bench/peers/python
PYTHON_PEER_TOOLS := .tools/bench/installed
NODE_PEER := tests/bench/peers/typescript
NODE_PEER_TOOLS := $(NODE_PEER)/node_modules/.package-lock.json

.PHONY: bench bench-functions bench-width release-tools lint-bench

# UPDATE=docs/performance.md also rewrites the figures there.
BENCH += $(if $(UPDATE),--update $(UPDATE))
WIDTH += $(if $(UPDATE),--update $(UPDATE))

bench: bench-functions bench-width

# The functions are built apart, so that the benchmark's dependencies add no features to theirs.
bench-functions: $(PYTHON_PEER_TOOLS) $(NODE_PEER_TOOLS) release-tools
	cargo build --profile lambda --locked $(BENCH_FUNCTIONS)
	cd $(NODE_PEER) && node build.mjs
	target/release/tocsin-bench $(BENCH)

bench-width: $(SYSTEM_TOOLS) release-tools
	.tools/system/bin/python tests/bench/width/main.py $(WIDTH)

# With the tests' features, so that `make soak` shares this build.
release-tools:
	cargo build --release --locked --workspace --examples --bin tocsin --bin tocsin-bench

lint-bench: $(PYTHON_PEER_TOOLS) $(NODE_PEER_TOOLS) $(SYSTEM_TOOLS)
	.tools/bench/bin/mypy --strict --cache-dir /dev/null \
		--python-executable .tools/system/bin/python tests/bench/width tests/formats/pin.py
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
