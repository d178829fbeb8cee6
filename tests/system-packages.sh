#!/usr/bin/env bash
# Installs the Debian packages that `make test-system` needs, if any is missing.
set -euo pipefail

packages=(rabbitmq-server openssl python3-aiosmtpd chromium)
dpkg --status "${packages[@]}" >/dev/null 2>&1 && exit

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update --quiet
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install --yes --quiet --no-install-recommends "${packages[@]}"
