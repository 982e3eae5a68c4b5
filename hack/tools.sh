#!/usr/bin/env bash
# Puts pinned tools into .tools/bin. A group that is up to date costs nothing.
#
#   hack/tools.sh GROUP...    control-plane, demo, test, prometheus, bench, lint, generate, web or node
#
# CONDA names the conda client to use, or is "none" to do without.
. "$(dirname "$0")/lib.sh"

KUBERNETES=1.34.3
ETCD=3.4.16
COREDNS=1.8.4
KUSTOMIZE=5.8.1
SOPS=3.13.1
VAULT=2.0.1
HELM=3.19.0
COSIGN=3.0.4
MINIO=2025.01.20.14.49.07
GITEA=1.25.5
ALERTMANAGER=0.28.1
PROMETHEUS=2.34.0
FLUX=2.8.8
GOLANGCI_LINT=2.12.2
NODEJS=24.16.0

conda_client() {
  [ "${CONDA:-}" != none ] || return 1
  # Some CI systems set CONDA to a folder, which is no command and is passed over.
  for client in "${CONDA:-}" "${MAMBA_EXE:-}" micromamba mamba conda; do
    command -v "$client" && return
  done
}

# current GROUP STAMP TOOL... succeeds if the tools were installed under this stamp.
current() {
  local group=$1 stamp=$2 tool
  shift 2
  [ "$(cat ".tools/$group.stamp" 2>/dev/null)" = "$stamp" ] || return 1
  for tool; do [ -x ".tools/bin/$tool" ] || return 1; done
}

# from_conda GROUP "PACKAGE=VERSION..." TOOL...
from_conda() {
  local group=$1 packages=$2 client tool
  shift 2
  current "$group" "$packages" "$@" && return
  client=$(conda_client) || return 1
  say "Fetching $packages into .tools with ${client##*/}"
  rm -rf ".tools/$group"
  # shellcheck disable=SC2086 # One word for each package.
  "$client" create --yes --prefix "$PWD/.tools/$group" --override-channels --channel conda-forge $packages >&2 || return 1
  for tool; do
    [ -x ".tools/$group/bin/$tool" ] || die "$packages holds no $tool"
    ln -sf "../$group/bin/$tool" ".tools/bin/$tool"
  done
  echo "$packages" >".tools/$group.stamp"
}

installed() { PATH="$PWD/.tools/bin:$PATH:/usr/sbin:/sbin" command -v "$1" >/dev/null; }

missing=
# on_path TOOL ADVICE notes a tool that the user must install.
on_path() {
  installed "$1" || missing="$missing
  $1: $2"
}

system_tool() { on_path "$1" "install it with your package manager (Debian: apt-get install $2)"; }

go_tool() { on_path "$1" "install micromamba and try again, or run: go install $2"; }

control_plane() {
  local tools="etcd kube-apiserver kube-controller-manager kubectl" stamp version
  stamp=$(cksum <hack/controlplane/go.mod)
  system_tool git git
  # shellcheck disable=SC2086 # One word for each tool.
  if current control-plane "$stamp" $tools ||
    from_conda control-plane "etcd=$ETCD kubernetes-server=$KUBERNETES kubernetes-client=$KUBERNETES" $tools; then
    return
  fi
  version=$(awk '$1 == "k8s.io/kubernetes" { print $2 }' hack/controlplane/go.mod)
  say "Building etcd and Kubernetes $version from Go modules. This is slow, and happens once;"
  say "with micromamba, mamba or conda they are downloaded instead."
  for tool in $tools; do
    local package=k8s.io/kubernetes/cmd/$tool
    [ "$tool" != etcd ] || package=go.etcd.io/etcd/server/v3
    say "Building $tool"
    rm -f ".tools/bin/$tool"
    GOWORK=off go build -C hack/controlplane -o "$PWD/.tools/bin/$tool" \
      -ldflags "-s -w -X k8s.io/component-base/version.gitVersion=$version" "$package"
  done
  echo "$stamp" >.tools/control-plane.stamp
}

# The machine's own package lists may be missing or stale, and only root can update them.
lists=(-o "Dir::State::Lists=$PWD/.tools/apt/lists" -o "Dir::Cache=$PWD/.tools/apt")

# debian_unpack FOLDER PACKAGE...
debian_unpack() (
  cd "$1" && shift && apt-get "${lists[@]}" download -qq "$@" || exit
  for file in ./*.deb; do dpkg-deb --extract "$file" . && rm "$file" || exit; done
) >&2

# debian_tool TOOL [PACKAGE] unpacks a program from Debian's package of its name, or else from PACKAGE. It needs no root.
debian_tool() {
  if installed "$1" || ! command -v apt-get >/dev/null; then return; fi
  say "Fetching Debian's $1 into .tools"
  local package=$1
  rm -rf ".tools/$1"
  mkdir -p ".tools/$1" .tools/apt/lists/partial
  # A source that fails may not be the one that has the package.
  apt-get "${lists[@]}" update -qq >&2 || true
  apt-cache "${lists[@]}" show "$1" 2>/dev/null | grep '^Version' >/dev/null || package=${2:-$1}
  if debian_unpack ".tools/$1" "$package" && [ -x ".tools/$1/usr/bin/$1" ]; then
    ln -sf "../$1/usr/bin/$1" ".tools/bin/$1"
  fi
}

# conda-forge's OpenLDAP has no server. Debian's needs libraries that the machine may lack, so a script runs it with its own.
slapd_tool() {
  local libraries
  debian_tool slapd
  if ! installed slapd && [ -x .tools/slapd/usr/sbin/slapd ]; then
    libraries=$(apt-cache "${lists[@]}" depends slapd | awk '$1 == "Depends:" && $2 ~ /^lib(ldap|ltdl|sasl|wrap)/ { print $2 }')
    # shellcheck disable=SC2086 # One word for each package.
    debian_unpack .tools/slapd $libraries || die "slapd's libraries cannot be fetched"
    cat >.tools/bin/slapd <<'END'
#!/bin/sh
root=$(dirname "$0")/../slapd
for folder in "$root"/usr/lib/*-linux-*; do LD_LIBRARY_PATH=$folder; done
# The database is a module, which is found by its name alone.
export LD_LIBRARY_PATH LTDL_LIBRARY_PATH="$root/usr/lib/ldap"
exec "$root/usr/sbin/slapd" "$@"
END
    chmod +x .tools/bin/slapd
  fi
  system_tool slapd slapd
}

registry_tool() {
  debian_tool docker-registry
  system_tool docker-registry docker-registry
}

# conda-forge's Prometheus has no promtool, and Debian's cannot discover pods.
prometheus_tools() {
  local advice="get it from https://prometheus.io/download/"
  from_conda prometheus "prometheus=$PROMETHEUS" prometheus || on_path prometheus "install micromamba and try again, or $advice"
  # It has had a package of its own since Debian 13.
  debian_tool promtool prometheus
  on_path promtool "$advice"
}

# Nothing here is required: the demo itself says what it lacks, and leaves out a step.
demo_tools() {
  debian_tool docker-registry
  installed gitea || from_conda gitea "gitea=$GITEA" gitea || true
}

# conda-forge has no Alertmanager, and Debian's reads its templates from /usr/share, which takes root.
alertmanager_tool() {
  current alertmanager "$ALERTMANAGER" alertmanager && return
  say "Building Alertmanager $ALERTMANAGER from its Go module"
  GOBIN="$PWD/.tools/bin" go install -ldflags "-s -w" "github.com/prometheus/alertmanager/cmd/alertmanager@v$ALERTMANAGER"
  echo "$ALERTMANAGER" >.tools/alertmanager.stamp
}

test_tools() {
  system_tool gpg gnupg
  system_tool ssh-keygen openssh-client
  registry_tool
  slapd_tool
  alertmanager_tool
  prometheus_tools
  from_conda flux "flux=$FLUX" flux || on_path flux "install micromamba and try again, or get it from https://fluxcd.io/flux/installation/"
  from_conda test "kustomize=$KUSTOMIZE go-sops=$SOPS vault=$VAULT kubernetes-helm=$HELM cosign=$COSIGN minio-server=$MINIO gitea=$GITEA" \
    kustomize sops vault helm cosign minio gitea && return
  go_tool helm "helm.sh/helm/v3/cmd/helm@v$HELM"
  go_tool cosign "github.com/sigstore/cosign/v3/cmd/cosign@v$COSIGN"
  go_tool minio github.com/minio/minio@latest
  go_tool kustomize "sigs.k8s.io/kustomize/kustomize/v5@v$KUSTOMIZE"
  go_tool sops "github.com/getsops/sops/v3/cmd/sops@v$SOPS"
  on_path gitea "install micromamba and try again, or get it from https://docs.gitea.com/installation/install-from-binary"
  on_path vault "install micromamba and try again, or get it from https://developer.hashicorp.com/vault/install"
}

bench_tools() {
  registry_tool
  [ -x .tools/bin/helm ] || from_conda helm "kubernetes-helm=$HELM" helm || go_tool helm "helm.sh/helm/v3/cmd/helm@v$HELM"
}

lint_tools() {
  from_conda lint "golangci-lint=$GOLANGCI_LINT" golangci-lint ||
    go_tool golangci-lint "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$GOLANGCI_LINT"
}

generate_tools() {
  local stamp
  web_tools
  stamp=$(grep -E '(sigs.k8s.io/controller-tools|connectrpc.com/connect|google.golang.org/protobuf) v' hack/go.mod)
  current generate "$stamp" controller-gen protoc-gen-go protoc-gen-connect-go && return
  say "Building controller-gen, and the plugins for protobuf"
  go build -C hack -o "$PWD/.tools/bin/" tool
  echo "$stamp" >.tools/generate.stamp
}

web_tools() {
  local stamp advice="install micromamba and try again, or get Node.js 22 or later from https://nodejs.org"
  from_conda web "nodejs=$NODEJS" node npm || on_path npm "$advice"
  stamp=$(cksum <dashboard/web/package-lock.json)
  if [ -n "$missing" ] || [ "$(cat dashboard/web/node_modules/.stamp 2>/dev/null)" = "$stamp" ]; then return; fi
  say "Fetching the web UI's packages"
  PATH="$PWD/.tools/bin:$PATH" npm ci --prefix dashboard/web --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  echo "$stamp" >dashboard/web/node_modules/.stamp
}

node_tools() {
  system_tool containerd "containerd containernetworking-plugins"
  system_tool runc runc
  system_tool ip iproute2
  system_tool iptables iptables
  system_tool busybox busybox-static
  system_tool openssl openssl
  registry_tool
  local tools="kubelet kube-proxy kube-scheduler coredns"
  # shellcheck disable=SC2086 # One word for each tool.
  from_conda node "kubernetes-server=$KUBERNETES kubernetes-node=$KUBERNETES coredns=$COREDNS" $tools && return
  for tool in $tools; do on_path "$tool" "install micromamba and try again"; done
}

[ $# -gt 0 ] || die "usage: hack/tools.sh control-plane|demo|test|prometheus|bench|lint|generate|web|node..."
mkdir -p .tools/bin
for group; do
  case $group in
    control-plane) control_plane ;;
    demo | test | prometheus | bench | lint | generate | web | node) "${group}_tools" ;;
    *) die "no tool group named $group" ;;
  esac
done
[ -z "$missing" ] || die "These tools are missing:$missing"
