#!/usr/bin/env bash
# Usage: lambda.sh [--once]
#
# Runs the six functions under `cargo lambda watch`, with a table, queues, a topic and SES on the
# emulator, and invokes each with its payload from events/. Then keeps watching, unless --once.
set -euo pipefail
cd "$(dirname "$0")/.."

aws_port=${EMULATOR_PORT:-14566} lambda_port=${LAMBDA_PORT:-9000}
tocsin=${CARGO_TARGET_DIR:-target}/debug/tocsin
aws=http://127.0.0.1:$aws_port stack=local account=000000000000

listening() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }
for port in "$aws_port" "$lambda_port"; do
  if listening "$port"; then
    echo "Port $port is in use. Choose another with EMULATOR_PORT= or LAMBDA_PORT=." >&2
    exit 1
  fi
done

scratch=$(mktemp -d)
emulated=(infra/emulated.sh "$aws_port" "$scratch")
servers=()
stop() {
  kill ${servers[@]+"${servers[@]}"} 2>/dev/null || true
  wait
  rm -rf "$scratch"
}
trap stop EXIT

# Usage: serve PORT COMMAND...
serve() {
  local port=$1
  shift
  "${emulated[@]}" "$@" &
  servers+=($!)
  until listening "$port"; do
    kill -0 $! 2>/dev/null || { echo "Nothing came up on port $port." >&2; exit 1; }
    sleep 0.2
  done
}

echo "== Starting the emulator on $aws"
serve "$aws_port" env LOG_LEVEL=ERROR AUTH=false ministack

# The template's state without its functions, which would take the work from the watched ones.
sed -n '/^Resources:/,/^  # ---- Functions/p' infra/template.yaml |
  grep -v '^    Condition: MakesTable$' >"$scratch/state.yaml"
"${emulated[@]}" sam deploy --template-file "$scratch/state.yaml" --stack-name "$stack" \
  >"$scratch/sam.log" 2>&1 || { cat "$scratch/sam.log" >&2; exit 1; }
"${emulated[@]}" curl --silent --show-error --fail --output /dev/null "$aws/v2/email/identities" \
  --header 'Content-Type: application/json' --data '{"EmailIdentity": "example.com"}'
"$tocsin" pack catalog --out "$scratch/catalog.json"
key=$("${emulated[@]}" "$tocsin" keys bootstrap --stack "$stack")

echo "== Starting cargo lambda watch on port $lambda_port"
address=(--invoke-address 127.0.0.1 --invoke-port "$lambda_port")
serve "$lambda_port" env \
  TOCSIN_TABLE="tocsin-$stack" \
  TOCSIN_STACK="$stack" \
  TOCSIN_CATALOG="$scratch/catalog.json" \
  TOCSIN_WORK_QUEUE_URL="$aws/$account/$stack-work" \
  TOCSIN_OUTCOMES_TOPIC_ARN="arn:aws:sns:us-east-1:$account:$stack-outcomes" \
  cargo lambda watch --quiet "${address[@]}"

# ingest, relay and retrier pass one event along, so their order matters.
for function in consumer ingest relay retrier scheduler admin; do
  echo "== $function < events/$function.json"
  sed "s/TOCSIN_API_KEY/$key/" "events/$function.json" >"$scratch/$function.json"
  answer=$("${emulated[@]}" cargo lambda invoke "${address[@]}" "$function" \
    --data-file "$scratch/$function.json")
  echo "$answer"
  if grep -qE '"itemIdentifier"|"statusCode": ?[45]' <<<"$answer"; then
    echo "$function did not accept its payload." >&2
    exit 1
  fi
done

echo "== Email that SES took"
sent=$("${emulated[@]}" curl --silent --show-error --fail "$aws/_ministack/ses/messages")
echo "$sent"
for recipient in queued@example.com posted@example.com; do
  grep -qF "$recipient" <<<"$sent" || { echo "Nothing was sent to $recipient." >&2; exit 1; }
done
[ "${1:-}" != --once ] || exit 0

cat <<END

A function is rebuilt when its code changes. Ctrl-C stops everything. In another terminal:

  .tools/sam/bin/cargo-lambda lambda invoke ${address[*]} \\
    admin --data-file $scratch/admin.json

That is events/admin.json with this run's key, $key
END
wait
