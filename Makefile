export AWS_EC2_METADATA_DISABLED := true

.PHONY: run test lint build test-rust test-system soak check-install

run: ## Start the local stack with the example catalog, and publish its examples
	cargo build --quiet --bin tocsin
	target/debug/tocsin dev --examples

test: lint test-rust test-deployed ## Everything that needs only Rust and Python

lint:
	cargo fmt --check
	cargo clippy --workspace --all-targets --locked -- --deny warnings

# With all targets, so that the programs and the tests share one build of each dependency.
build:
	cargo build --workspace --all-targets --locked

test-rust: build
	cargo test --workspace --all-targets --locked

test-deployed: build

include infra/tools.mk
