#!/bin/sh
# Runs a command as root where sudo allows that, and else as it is: it then says what it cannot do.
set -eu
if [ "$(id -u)" != 0 ] && [ -z "${HOLDFAST_NO_SUDO:-}" ] && command -v sudo >/dev/null; then
  echo "lab: a kubelet needs root, so this uses sudo. HOLDFAST_NO_SUDO=1 does without." >&2
  if sudo true; then
    # Root's files would otherwise litter the checkout.
    exec sudo --preserve-env env PATH="$PATH" PYTHONDONTWRITEBYTECODE=1 PYTEST_ADDOPTS="-p no:cacheprovider" "$@"
  fi
fi
exec "$@"
