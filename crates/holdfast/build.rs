//! Tells the executable its version, with the commit if the sources are a clone, and its own crates. Trims it too.

use std::path::Path;
use std::process::Command;

/// A build script runs in its crate's directory.
const WORKSPACE: &str = "../..";

fn main() {
    let version = env!("CARGO_PKG_VERSION");
    match git(&["rev-parse", "--short=10", "HEAD"]) {
        Some(commit) => println!("cargo::rustc-env=HOLDFAST_VERSION={version} ({commit})"),
        None => println!("cargo::rustc-env=HOLDFAST_VERSION={version}"),
    }
    println!("cargo::rustc-env=HOLDFAST_CRATES={}", crates().join(","));

    if variable("PROFILE") == "release" && links_with_lld() {
        println!("cargo::rustc-link-arg-bins=-Wl,-T,{}/no-unwinding.ld", variable("CARGO_MANIFEST_DIR"));
        println!("cargo::rerun-if-changed=no-unwinding.ld");
    }

    // A new crate changes the lock file, and a new commit one of git's files.
    let branch = git(&["symbolic-ref", "HEAD"]);
    let of_git = ["HEAD", "logs/HEAD", "reftable"].into_iter().chain(branch.as_deref());
    let watched = of_git.filter_map(|name| git(&["rev-parse", "--git-path", name]));
    // Cargo takes a missing file for a changed one.
    for path in watched.chain([format!("{WORKSPACE}/Cargo.lock")]).filter(|path| Path::new(path).exists()) {
        println!("cargo::rerun-if-changed={path}");
    }
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// Rust's own toolchain does on x86-64, unless it is told otherwise. Other linkers refuse the script.
fn links_with_lld() -> bool {
    let libraries = Command::new(variable("RUSTC")).args(["--print", "target-libdir"]).output();
    let libraries = libraries.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    variable("TARGET") == "x86_64-unknown-linux-gnu"
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link")
        && libraries.is_ok_and(|directory| Path::new(&directory).join("../bin/gcc-ld").exists())
}

/// Naming the repository keeps git from finding one around an unpacked tarball.
fn git(arguments: &[&str]) -> Option<String> {
    let output =
        Command::new("git").arg(format!("--git-dir={WORKSPACE}/.git")).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn crates() -> Vec<String> {
    let entries = |parent| Path::new(WORKSPACE).join(parent).read_dir().expect("the workspace's directories");
    let entries = ["crates", "modules"].into_iter().flat_map(entries).flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}
