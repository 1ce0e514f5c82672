#!/bin/bash
# Packs an executable with the roles and playbooks: a tarball, a collection, and their checksums.
# Usage: packaging/dist.sh EXECUTABLE DIRECTORY [ARCHITECTURE=EXECUTABLE...], with ansible-galaxy on the PATH.
# Each further executable is for another architecture, and gets a tarball.
set -euo pipefail
umask 022

executable=$(realpath "${1:?the executable to pack}")
out=$(realpath --canonicalize-missing "${2:?the directory for the packages}")
checkout=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=$("$executable" --version | cut -d ' ' -f 2)
architecture=$("$executable" install "$work/modules" | sed -n 's/.* Linux on \([a-z0-9_]*\).*/\1/p')
collection=holdfast-cluster-$version

# What both have: the executable once, and a link to it for each module.
fill() {
    local root=$1 module_directory=$2 program=$3 module
    install -D "$program" "$root/bin/holdfast"
    cp -RP "$checkout"/{LICENSE,README.md,docs,playbooks,roles} "$root"
    mkdir -p "$root/$module_directory"
    for module in "$work"/modules/*; do
        ln --symbolic --relative "$root/bin/holdfast" "$root/$module_directory/${module##*/}"
    done
}

mkdir -p "$out"
packages=()
for build in "${architecture:?}=$executable" "${@:3}"; do
    tarball=holdfast-$version-linux-${build%%=*}
    fill "$work/$tarball" library "${build#*=}"
    tar --create --gzip --file "$out/$tarball.tar.gz" --directory "$work" \
        --sort=name --owner=0 --group=0 --numeric-owner "$tarball"
    packages+=("$tarball.tar.gz")
done

root=$work/$collection
fill "$root" plugins/modules "$executable"
# Within a collection, Ansible finds roles and modules without these links.
find "$root/playbooks" "$root/roles" -type l -delete
"$executable" module-docs "$root/plugins/modules"
install -D --mode=644 "$checkout/packaging/runtime.yml" "$root/meta/runtime.yml"
{ cat "$checkout/packaging/galaxy.yml.in"; echo "version: $version"; } > "$root/galaxy.yml"
ansible-galaxy collection build --force --output-path "$out" "$root" > /dev/null

cd "$out"
sha256sum "${packages[@]}" "$collection.tar.gz" | tee SHA256SUMS
