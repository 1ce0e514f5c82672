//! Runs the target that `$FUZZ_TARGET` names.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fuzz::Target> = LazyLock::new(|| {
    fuzz::named(&std::env::var("FUZZ_TARGET").unwrap_or_default()).expect("a target in FUZZ_TARGET")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
