#!/usr/bin/env bash
# Runs each fuzz target in turn, and goes on after one fails.
source "$(dirname "$0")/lib.sh"

usage="usage: hack/fuzz.sh TIME|--list [PATTERN]
TIME is for each target, as 2m or 1000x. PATTERN is a regular expression over \"./PACKAGE TARGET\"."
duration='^([0-9]+x|([0-9]+[hms])+)$'
[[ $# -ge 1 && $# -le 2 && ($1 == --list || $1 =~ $duration) ]] || die "$usage"

# Go fuzzes one target of one package at a time.
targets=$(git grep --untracked -E '^func Fuzz[A-Za-z0-9_]*\(' -- '*_test.go' |
  sed -E 's|^(.*)/[^/]*_test\.go:func ([A-Za-z0-9_]+)\(.*|./\1 \2|' | grep -E -- "${2:-.}") ||
  die "No fuzz target matches \"${2:-.}\"."
if [[ $1 == --list ]]; then
  echo "$targets"
  exit
fi

failed=
while read -r package target; do
  say "=== $package $target"
  go test -vet=off -run='^$' -fuzz="^$target\$" -fuzztime="$1" -fuzzminimizetime=10s "$package" </dev/null ||
    failed+=$'\n'"  go test -run='^$target\$' $package"
done <<<"$targets"
[[ -z $failed ]] || die "These failed. Any input that was found is in the package's testdata/fuzz:$failed"
