//! Each file in `inputs/TARGET/` is a seed for the fuzzer, or something that it once found.

use std::fs;

#[test]
fn every_seed_and_finding_passes_its_target() {
    for directory in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/inputs")).unwrap().map(Result::unwrap)
    {
        let target = fuzz::named(directory.file_name().to_str().unwrap()).unwrap();
        for file in fs::read_dir(directory.path()).unwrap().map(Result::unwrap) {
            println!("{}", file.path().display());
            target(&fs::read(file.path()).unwrap());
        }
    }
}
