export AWS_EC2_METADATA_DISABLED := true

# One set of flags, so that the programs and the tests share one build of each dependency.
EVERYTHING := --workspace --all-targets --locked $(if $(TOCSIN_CORPUS),--features corpus)

.PHONY: run test lint build test-rust test-system soak check-install

# Starts the local stack with the example catalog, and publishes its examples.
run:
	cargo build --locked --bin tocsin
	target/debug/tocsin dev --examples

# Everything that needs only Rust and Python. TOCSIN_CORPUS=DIR adds the tests on public samples.
test: lint test-rust test-deployed

lint:
	cargo fmt --check
	cargo clippy --workspace --all-targets --all-features --locked -- --deny warnings

build:
	cargo build $(EVERYTHING)

test-rust: build
	cargo test $(EVERYTHING)

test-deployed: build

# What needs system packages: RabbitMQ, an SMTP server, Chromium and Node.
test-system: lint-bench
	tests/system-packages.sh
	cargo build $(EVERYTHING) --features system
	cargo test $(EVERYTHING) --features system --test integration -- bridge:: smtp::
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
