#!/usr/bin/env bash
# Generates deepcopy functions, CRDs, each controller's ClusterRole, the dashboard's
# server and client stubs, the API and CLI references, and the PrometheusRule.
# With --check it changes nothing, and fails if a file is stale, missing or left over.
. "$(dirname "$0")/lib.sh"

code() {
  find apis -name 'zz_generated.*.go'
  find manifests -path 'manifests/crds/*_*.yaml' -o -path 'manifests/*-controller/role.yaml'
  find dashboard/api dashboard/web/src -name '*.pb.go' -o -name '*.connect.go' -o -name '*_pb.ts'
}

documents() { find docs monitoring -path 'docs/reference/*.md' -o -path monitoring/prometheusrule.yaml; }

# settle LISTER makes the files that it lists equal to the copy's.
settle() {
  local file stale=
  for file in $({ "$1" && cd "$copy" && "$1"; } | sort -u); do
    cmp -s "$file" "$copy/$file" && continue
    if [ "$mode" = --check ]; then
      stale="$stale $file"
    elif [ -f "$copy/$file" ]; then
      mkdir -p "$(dirname "$file")"
      cp "$copy/$file" "$file"
      say "wrote $file"
    else
      rm "$file"
      say "removed $file"
    fi
  done
  [ -z "$stale" ] || die "Run \`make generate\`. These are stale:$stale"
}

mode=${1:-}

# Work in a copy that has no generated files, so that left-overs show and a
# failure leaves the checkout as it was.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
# shellcheck disable=SC2046 # One word for each module.
tar -cf - --exclude node_modules go.work* $(modules) | tar -xf - -C "$copy"
PATH=$PWD/.tools/bin:$PWD/dashboard/web/node_modules/.bin:$PATH
(
  cd "$copy"
  code | while read -r file; do rm "$file"; done
  controller-gen object crd paths=./apis/... output:crd:dir=manifests/crds
  for controller in *-controller; do
    controller-gen "rbac:roleName=$controller" "paths=./$controller/..." "output:rbac:dir=manifests/$controller"
  done
  cd dashboard && buf generate
)
settle code

# These are built in the checkout, where the build cache applies, now that its code is current.
mkdir -p "$copy/docs/reference" "$copy/monitoring"
go run ./hack/apidocs manifests/crds "$copy/docs/reference"
go build -buildvcs=false -tags reference,disable_grpc_modules -ldflags "-s -w" -o "$copy/reference" ./cli
# Some defaults come from the environment, and must not show this machine's.
env -i HOME=\~ "$copy/reference" >"$copy/docs/reference/cli.md"
{
  cat <<EOF
# Written by \`make generate\` from alerts.yaml. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: winch
spec:
EOF
  sed -e '/^#/d' -e 's/^./  &/' monitoring/alerts.yaml
} >"$copy/monitoring/prometheusrule.yaml"
settle documents
