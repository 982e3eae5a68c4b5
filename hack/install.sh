#!/usr/bin/env bash
# Builds winch into BINDIR, else PREFIX/bin, else ~/.local/bin. DESTDIR goes before any of them.
. "$(dirname "$0")/lib.sh"

dir=${BINDIR:-${PREFIX:-"~/.local"}/bin}
# Only some shells expand the tilde in `make install PREFIX=~/tools`.
case $dir in
  \~ | \~/*) dir=${HOME:?is not set, so pass BINDIR}${dir#\~} ;;
  /*) ;;
  *) dir=$PWD/$dir ;;
esac
target=${DESTDIR:-}$dir

version=${VERSION:-$(hack/version.sh)}
check_version "$version"
if ! mkdir -p "$target" || [ ! -w "$target" ]; then
  die "Cannot write to $target. Choose another folder: make install BINDIR=FOLDER"
fi

hack/ui.sh
say "Building winch $version. A first build takes some minutes."
built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT
program=winch$(go env GOEXE)
go build -buildvcs=false -ldflags "-s -w -X main.version=$version" -o "$built/$program" ./cli
install -m 755 "$built/$program" "$target/"
say "Installed $target/$program"
case :$PATH: in
  *:"$dir":* | *:"${dir%/}":*) ;;
  *) [ -n "${DESTDIR:-}" ] || say "That folder is not on your PATH. Add it: export PATH=\"$dir:\$PATH\"" ;;
esac
