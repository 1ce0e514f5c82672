//! The links through which Ansible finds the executable.
//!
//! Ansible searches the `library` of each role and playbook that it has loaded so far. A link in
//! every one that calls a module holds from any directory and entry playbook, with any
//! `ansible.cfg`, and under `--syntax-check`, which ignores `-M`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::graph::TaskGraph;
use crate::rules::{self, script};
use crate::{EXECUTABLE, Error};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    /// Relative to the checkout.
    pub path: PathBuf,
    /// Relative to the link, so that the checkout can move.
    pub target: PathBuf,
}

/// Whether Ansible might take the file for that module, like `oc_csr_approve.py` and what an RPM
/// compiles from it.
pub fn shadows(file: &Path, module: &str) -> bool {
    file.extension().is_some() && file.file_stem() == Some(module.as_ref())
}

/// Whether it is a link to the checkout's copy of the executable.
pub fn is_own(path: &Path) -> bool {
    fs::read_link(path).is_ok_and(|target| target.ends_with(EXECUTABLE))
}

/// The checkout keeps a module of its own that only happens to have the name of one of Holdfast's,
/// unless rewritten tasks need that name.
pub fn modules_to_link<'a>(root: &Path, modules: &[&'a str], library_files: &[PathBuf]) -> Vec<&'a str> {
    let is_taken = |module: &str| {
        library_files
            .iter()
            .any(|file| file.file_stem() == Some(module.as_ref()) && !is_own(&root.join(file)))
    };
    modules.iter().copied().filter(|module| rules::rely_on(module) || !is_taken(module)).collect()
}

/// Where a link belongs. One takes each removed module's place, for callers outside the checkout.
pub fn places(graph: &TaskGraph, modules: &[&str], removed: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut places: BTreeSet<_> = removed.iter().map(|file| file.with_extension("")).collect();
    for task in graph.tasks() {
        let place = match task.module() {
            module if modules.contains(&module) => Path::new("library").join(module),
            _ if script::installs_executable(task) => Path::new("files").join(script::SOURCE),
            _ => continue,
        };
        places.extend(graph.homes(task).iter().map(|home| home.join(&place)));
    }
    places
}

/// The links that are not there yet. `root` has no links in it.
pub fn missing(root: &Path, places: BTreeSet<PathBuf>) -> Result<Vec<Link>, Error> {
    let mut links = BTreeSet::new();
    for place in places {
        let path = real_place(root, &place)?;
        let target = path.iter().skip(1).map(|_| "..").chain([EXECUTABLE]).collect();
        if fs::read_link(root.join(&path)).ok().as_ref() != Some(&target) {
            links.insert(Link { path, target });
        }
    }
    Ok(links.into_iter().collect())
}

/// Where a file at `place` really lies, when its directory is a link to another in the checkout.
pub fn real_place(root: &Path, place: &Path) -> Result<PathBuf, Error> {
    let directory = root.join(place.parent().unwrap_or(place));
    if !directory.is_symlink() {
        return Ok(place.into());
    }
    let real = directory.canonicalize().map_err(Error::reading(&directory))?;
    let inside = real.strip_prefix(root).map_err(|_| Error::Outside(directory))?;
    Ok(inside.join(place.file_name().unwrap_or_default()))
}
