#!/bin/sh
# Prints what the roles need to know of this host, as "holdfast:KEY=VALUE" lines. Changes nothing.
# Usage: inspect.sh MANIFEST_DIR CERT_DIR NODE_KUBECONFIG BOOTSTRAP_KUBECONFIG UNIT...
set -u
manifest_dir=${1%/} cert_dir=$2 node_kubeconfig=$3 bootstrap_kubeconfig=$4
shift 4

answer() { printf 'holdfast:%s=%s\n' "$1" "$2"; }

# The last value of flag $1 in the text on standard input.
flag() { sed -n "/^[[:space:]]*#/d; s/.*--$1[= ][\"']\{0,1\}\([^\"', ]*\).*/\1/p" | tr -d '\r' | tail -n 1; }

property() { systemctl show --property "$1" -- "$2" 2>/dev/null | sed "s/^$1=//"; }

kubelet_unit() {
  for candidate; do
    if [ "$(property LoadState "$candidate")" = loaded ]; then
      printf '%s' "$candidate"
      return
    fi
  done
}

# The running kubelet's own word, else what it will be told when it starts, else the host's name.
node_name() {
  {
    tr '\0' ' ' <"/proc/$(property MainPID "$1")/cmdline" | flag hostname-override
    cat /var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet /etc/sysconfig/kubelet | flag hostname-override
    sed -n 's/^nodeName: *//p' /etc/origin/node/node-config.yaml | tr -d "\"'\r"
    uname -n
  } 2>/dev/null | grep . | head -n 1
}

client_certificate() {
  current=$cert_dir/kubelet-client-current.pem
  if [ ! -s "$node_kubeconfig" ]; then
    echo missing
  elif ! grep -q kubelet-client-current.pem "$node_kubeconfig"; then
    # The kubeconfig brings credentials of its own, as on OpenShift 3's masters.
    echo present
  elif [ ! -s "$current" ]; then
    echo missing
  elif command -v openssl >/dev/null && ! openssl x509 -checkend 0 -in "$current" >/dev/null 2>&1; then
    echo invalid
  else
    echo present
  fi
}

# A link whose target is gone is what a half-wiped folder looks like.
serving_certificate() {
  current=$cert_dir/kubelet-server-current.pem
  if [ -s "$current" ] || { [ ! -L "$current" ] && [ -s "$cert_dir/kubelet.crt" ]; }; then
    echo present
  else
    echo missing
  fi
}

# Parked manifests count: their pods belong to this host, and are only stopped.
manifests() {
  for file in "$manifest_dir"/*.yaml "$manifest_dir".parked/*.yaml; do
    if [ -f "$file" ]; then printf '%s/' "${file##*/}"; fi
  done
}

api_flag() {
  cat "$manifest_dir/kube-apiserver.yaml" "$manifest_dir.parked/kube-apiserver.yaml" 2>/dev/null | flag "$1"
}

unit=$(kubelet_unit "$@")
answer kubelet_unit "$unit"
answer kubelet_state "$(property ActiveState "$unit")"
answer kubelet_enabled "$(property UnitFileState "$unit")"
answer node_name "$(node_name "$unit")"
answer client_certificate "$(client_certificate)"
answer serving_certificate "$(serving_certificate)"
answer bootstrap "$(if [ -s "$bootstrap_kubeconfig" ]; then echo present; else echo missing; fi)"
answer manifests "$(manifests)"
answer api_address "$(api_flag bind-address)"
answer api_port "$(api_flag secure-port)"
