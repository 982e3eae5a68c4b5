#!/usr/bin/env bash
# Builds the web UI into the folder that the dashboard and winch embed, unless it is up to date.
. "$(dirname "$0")/lib.sh"

sources=dashboard/web
built=dashboard/internal/assets/dist/ui
stamp=.tools/ui.stamp

# Contents are compared, since times do not show a deleted file.
sum() { find "$1" \( -name node_modules -o -name test-results \) -prune -o -type f -exec cksum {} + | LC_ALL=C sort | cksum; }

before=$(sum $sources)
if [ -d $built ] && [ "$(cat $stamp 2>/dev/null)" = "$before $(sum $built)" ]; then exit; fi

hack/tools.sh web
say "Building the web UI"
PATH="$PWD/.tools/bin:$PATH" npm run build --prefix $sources --no-update-notifier >&2
[ -s $built/index.html ] || die "The build wrote no $built/index.html"
echo "$before $(sum $built)" >$stamp
