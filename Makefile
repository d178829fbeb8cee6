export AWS_EC2_METADATA_DISABLED := true

# One set of flags, so that the programs and the tests share one build of each dependency.
WORKSPACE := --workspace --locked $(if $(TOCSIN_CORPUS),--features corpus)

DENY_VERSION := 0.22.3
DENY := .tools/deny-$(DENY_VERSION)/bin/cargo-deny

.PHONY: run test test-all lint lint-rust build test-long test-system soak check-install

# Starts the local stack with the example catalog, and publishes its examples.
run:
	cargo build --locked --bin tocsin
	target/debug/tocsin dev --examples

# The tests that need only Rust. TOCSIN_CORPUS=DIR adds those on public samples.
test:
	cargo build $(WORKSPACE) --bin tocsin --tests
	cargo test $(WORKSPACE) --tests

# Everything. It also needs Python, Node and apt, with which it installs the rest.
test-all: test lint test-long test-deployed test-system

lint: lint-rust lint-infra lint-bench lint-console

lint-rust: $(DENY)
	cargo fmt --check
	cargo clippy --workspace --all-targets --all-features --locked -- --deny warnings
	$(DENY) --locked check licenses bans sources

$(DENY):
	cargo install cargo-deny --version $(DENY_VERSION) --locked --debug --root $(dir $(@D))

build:
	cargo build $(WORKSPACE) --all-targets

# 200 seeds of the fault simulation, and the tests that take a minute each.
test-long: build
	SEEDS=0..200 cargo test $(WORKSPACE) --features long --test integration -- \
		simulation::every_seed kill:: fan_out:: holds::no_pair

test-deployed: build

# What needs system packages: RabbitMQ, an SMTP server, Chromium and Node.
test-system: build
	tests/system-packages.sh
	cargo test $(WORKSPACE) --features system --test integration -- bridge:: smtp::
	$(MAKE) test-outside

# The fault simulation at length, and what reads cost on a large table.
soak:
	SEEDS=$(or $(SEEDS),0..10000) STORED=$(or $(STORED),100000) \
		cargo test --release --locked --workspace --test integration -- \
		--nocapture simulation::every_seed cost::reads_do_not_grow

# Installs `tocsin` outside the checkout in both ways, and follows the first steps with each.
check-install:
	tests/install.sh

include infra/tools.mk tests/system/system.mk tests/bench/bench.mk
