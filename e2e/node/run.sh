#!/usr/bin/env bash
# Runs the tests of this folder on a one-node cluster. `make e2e` builds bin/winch and calls it.
# Arguments go to the test binary, as in: make e2e ARGS=-test.run=TestProfiles/default
set -euo pipefail
cd "$(dirname "$0")/../.."

e2e/node/cluster.sh --check

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The cluster has no way out, so all that may download comes first.
go run ./hack/images --registry winch.invalid/e2e --tag e2e --arch "$(go env GOHOSTARCH)" --out "$work/images"
go test -vet=off -tags e2e,disable_grpc_modules -c -o "$work/node.test" ./e2e/node

echo "starting a one-node cluster"
WINCH_E2E_CLI=$PWD/bin/winch WINCH_E2E_IMAGES=$work/images \
  e2e/node/cluster.sh "$work/node.test" -test.v -test.timeout=20m "$@"
