#!/usr/bin/env bash
# Usage: dist.sh ARCHITECTURE VERSION FOLDER
#
# Builds the bundle that `tocsin deploy` ships, as FOLDER and FOLDER.tar.gz.
set -euo pipefail

architecture=$1 version=$2 bundle=$3
case $architecture in
  arm64) target=aarch64-unknown-linux-gnu ;;
  x86_64) target=x86_64-unknown-linux-gnu ;;
  *) echo "ARCH must be arm64 or x86_64, not '$architecture'" >&2; exit 2 ;;
esac
[ -d "$(rustc --print target-libdir --target "$target")" ] || rustup target add "$target"

packages=()
for function in functions/*/; do packages+=(--package "tocsin-$(basename "$function")"); done

rm -rf "$bundle" "$bundle.tar.gz"
# cargo-lambda's own release settings include panic = "abort", under which one record that panics
# would take its whole batch with it.
cargo lambda build --profile lambda --locked --disable-optimizations --target "$target" \
  --lambda-dir "$bundle/functions" "${packages[@]}"
cargo build --release --locked --package tocsin

cp "${CARGO_TARGET_DIR:-target}/release/tocsin" infra/template.yaml "$bundle"
cp -r docs LICENSE-* "$bundle"
printf '{"version":"%s","architecture":"%s"}\n' "$version" "$architecture" >"$bundle/bundle.json"
tar -czf "$bundle.tar.gz" -C "$(dirname "$bundle")" "$(basename "$bundle")"
echo "Built $bundle and $bundle.tar.gz"
