#!/bin/sh
# Usage: crates/fuzz/run.sh [SECONDS [TARGET...]]. It needs a C++ compiler. A finding is saved among the target's inputs.
set -eu
cd "$(dirname "$0")"
seconds=${1:-60}
if [ $# -gt 1 ]; then shift; else set -- manifest text options credentials snapshot playbook; fi
work=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-../../target}/fuzz")

coverage='-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-pc-table
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-trace-compares'
MAKEFLAGS='' RUSTFLAGS="$(echo "$coverage" | tr '\n' ' ') -Copt-level=1" \
  cargo build --locked --package fuzz --features libfuzzer --target-dir "$work"

status=0
for target in "$@"; do
  mkdir -p "$work/corpus/$target" "inputs/$target"
  [ "$target" != playbook ] || cp ../../tests/fixtures/adopt/checkout/playbooks/*.yml "$work/corpus/$target"
  # adopt syncs what it writes, which takes no time in memory.
  TMPDIR=/dev/shm FUZZ_TARGET=$target "$work/$(rustc --print host-tuple)/debug/fuzz" -max_total_time="$seconds" -timeout=10 \
    -print_final_stats=1 -verbosity=0 -print_funcs=0 -artifact_prefix="inputs/$target/" "$work/corpus/$target" "inputs/$target" || status=1
done
exit $status
