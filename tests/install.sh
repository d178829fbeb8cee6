#!/usr/bin/env bash
# Installs `tocsin` from `cargo package` output and from git, and takes each from `init` to a
# delivered message. Both use what is committed.
set -euo pipefail

repo="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
server=""
trap '[ -z "$server" ] || kill "$server"; rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repo/target}"
export TOCSIN_API_KEY=install-check

first_steps() {
  local tocsin="$scratch/$1/bin/tocsin"
  mkdir "$scratch/$1/project" && cd "$scratch/$1/project"
  "$tocsin" init >/dev/null
  "$tocsin" dev --port 0 >dev.log &
  server=$!
  wait_for 'TOCSIN_URL='
  TOCSIN_URL="$(sed -n 's/.*TOCSIN_URL=//p' dev.log)" \
    "$tocsin" send catalog/order-shipped/examples/shipped.json
  wait_for 'email to customer@example.com: Order 1042 has shipped'
  kill "$server" && server=""
  echo "Installed from $1: delivered."
}

wait_for() {
  for _ in $(seq 100); do
    grep -q "$1" dev.log && return
    sleep 0.1
  done
  echo "tocsin dev never printed: $1" >&2
  return 1
}

git clone --quiet "$repo" "$scratch/clone"
libraries=()
for folder in "$scratch"/clone/shared/*/; do
  libraries+=("tocsin-$(basename "$folder")")
done
(cd "$scratch/clone" && cargo package --locked --no-verify "${libraries[@]/#/--package=}" --package=tocsin)
version="$(sed -n 's/^version = "\(.*\)"/\1/p' "$scratch/clone/Cargo.toml")"
rm -rf "$scratch/clone"
cd "$scratch"
tar -xzf "$CARGO_TARGET_DIR/package/tocsin-$version.crate"
# The patches stand in for the registry, which would supply the libraries.
patches=()
for crate in "${libraries[@]}"; do
  tar -xzf "$CARGO_TARGET_DIR/package/$crate-$version.crate"
  patches+=(--config "patch.crates-io.$crate.path='$scratch/$crate-$version'")
done
cargo install --debug --root "$scratch/package" --path "tocsin-$version" "${patches[@]}"
first_steps package

cargo install --debug --locked --root "$scratch/git" --git "file://$repo" tocsin
first_steps git
