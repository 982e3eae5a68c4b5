#!/usr/bin/env bash
# Tests `make install` and `make dist` on HEAD as a new user meets them: from a
# shallow clone with no tags, whose path has spaces, and which is then deleted.
. "$(dirname "$0")/lib.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
clone="$work/a clone"
git -c advice.detachedHead=false clone --quiet --depth 1 --no-tags "file://$PWD" "$clone"
version=v0.0.0-g$(git -C "$clone" rev-parse --short=12 HEAD)
platform=$(go env GOHOSTOS)_$(go env GOHOSTARCH)
unset MAKEFLAGS VERSION PREFIX BINDIR DESTDIR REGISTRY

# The clone builds its own UI, with this checkout's Node and a copy of its packages.
hack/tools.sh web
cp -RP dashboard/web/node_modules "$clone/dashboard/web/"
if [ -f .tools/web.stamp ]; then
  mkdir -p "$clone/.tools/bin"
  cp .tools/web.stamp "$clone/.tools/"
  ln -s "$PWD/.tools/bin/node" "$PWD/.tools/bin/npm" "$clone/.tools/bin/"
fi

# Go's own folders are named, so that the new home does not mean a cold build.
GOENV=$(go env GOENV) GOCACHE=$(go env GOCACHE) GOPATH=$(go env GOPATH) GOMODCACHE=$(go env GOMODCACHE) \
npm_config_userconfig=${npm_config_userconfig:-$HOME/.npmrc} HOME="$work/a home" make -s -C "$clone" install
script=$(cd "$clone/dashboard/internal/assets" && find dist/ui -name '*.js' | sed -n 1p)
make -s -C "$clone" dist PLATFORMS="${platform/_//}" REGISTRY=registry.example.com/winch
[ -z "$(git -C "$clone" status --porcelain)" ] || die "make install or make dist changed the checkout"
mv "$clone/dist" "$work/dist"
rm -rf "$clone"

cd "$work/dist"
prefix=winch_${version}_
if command -v sha256sum >/dev/null; then sha256sum -c "${prefix}checksums.txt"; else shasum -a 256 -c "${prefix}checksums.txt"; fi
for file in *; do
  [ "$file" = "${prefix}checksums.txt" ] || grep -qF "  $file" "${prefix}checksums.txt" || die "$file has no checksum"
done
mkdir "$work/unpacked"
tar -xzf "$prefix$platform.tar.gz" -C "$work/unpacked"
tar -xzf "${prefix}monitoring.tar.gz" -C "$work/unpacked"
for file in LICENSE monitoring/alerts.yaml monitoring/dashboard.json monitoring/kustomization.yaml; do
  [ -s "$work/unpacked/$file" ] || die "The archives lack $file"
done

for winch in "$work/a home/.local/bin/winch" "$work/unpacked/winch"; do
  printed=$(env -i "$winch" version --client)
  [ "$printed" = "winch: $version" ] || die "$winch printed \"$printed\", and its version is $version"
  grep -qF "${script:?}" "$winch" || die "$winch lacks the web UI"
  for profile in default multi-tenant; do
    env -i "$winch" install --export --registry registry.example.com/winch --profile $profile >"$work/exported.yaml"
    for line in "kind: CustomResourceDefinition" "winch.dev/profile: $profile" "image: registry.example.com/winch/source-controller:$version"; do
      grep -qF "$line" "$work/exported.yaml" || die "What $winch exports lacks \"$line\""
    done
    cmp "$work/exported.yaml" "${prefix}install-$profile.yaml"
  done
done
say "The installed and the unpacked winch $version both run without a checkout."
