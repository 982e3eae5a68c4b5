#!/usr/bin/env bash
# Checks, without changing a file, that nothing is stale, untidy or unformatted.
. "$(dirname "$0")/lib.sh"

failed=0
fail() {
  say "FAIL: $*"
  failed=1
}

say "Checking generated files"
hack/generate.sh --check || fail "generated files"

say "Checking formatting"
# shellcheck disable=SC2046 # One word for each module.
unformatted=$(find $(modules) -name node_modules -prune -o -name '*.go' -exec "$(go env GOROOT)/bin/gofmt" -l {} +)
[ -z "$unformatted" ] || fail "run gofmt -w on: $unformatted"

[ -z "$(disagreements)" ] || fail "run \`make tidy\`; the modules disagree on: $(disagreements)"

for module in $(modules); do
  say "Checking $module with GOWORK=off"
  GOWORK=off go mod tidy -C "$module" -diff || fail "run \`make tidy\`; $module is untidy"
  GOWORK=off go build -C "$module" -o /dev/null ./... || fail "$module does not build on its own"
done
exit $failed
