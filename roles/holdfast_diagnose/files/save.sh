#!/bin/sh
# Saves the base64 text on standard input as the file $BUNDLE, for its owner's eyes alone. An
# earlier bundle is replaced only by one that has arrived whole.
set -eu
umask 077
mkdir -p -- "${BUNDLE%/*}"
partial=$(mktemp "$BUNDLE.XXXXXX")
trap 'rm -f -- "$partial"' EXIT
base64 -d >"$partial"
gzip -t <"$partial"
mv -f -- "$partial" "$BUNDLE"
