#!/usr/bin/env bash
# Usage: emulated.sh PORT DIR COMMAND...
#
# Runs COMMAND with the AWS emulator on loopback port PORT as the only AWS it can find, whatever
# credentials the caller has, and with DIR for its scratch files. COMMAND may be `ministack` itself.
set -euo pipefail

port=$1 scratch=$2
shift 2
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

for name in "${!AWS_@}" "${!TOCSIN_@}"; do unset "$name"; done
export AWS_ENDPOINT_URL=http://127.0.0.1:$port
export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
export AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
export AWS_EC2_METADATA_DISABLED=true
export NO_PROXY=127.0.0.1,localhost no_proxy=127.0.0.1,localhost

# SAM looks for a newer release unless it has done so lately.
export SAM_CLI_TELEMETRY=0 SAM_CLI_POLL_DELAY=0.5 __SAM_CLI_APP_DIR=$scratch/sam
mkdir -p "$__SAM_CLI_APP_DIR"
echo "{\"telemetryEnabled\": false, \"lastVersionCheck\": $(date +%s)}" >"$__SAM_CLI_APP_DIR/metadata.json"

# Left to itself, ministack listens on every interface, opens more ports and tidies up Docker.
export BIND_HOST=127.0.0.1 MINISTACK_HOST=localhost GATEWAY_PORT=$port
export IOT_MTLS_ENABLED=0 SFTP_ENABLED=0 DOCKER_HOST=unix://$scratch/no-docker
export AUTH=true LAMBDA_EXECUTOR=local

export TMPDIR=$scratch PATH=$tools/sam/bin:$tools/ministack/bin:$PATH
exec "$@"
