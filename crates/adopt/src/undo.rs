//! Taking an adoption back, and keeping what was edited since.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use task::atomic::{self, Attributes, Staged, WriteError};

use crate::checkout::Checkout;
use crate::error::Error;
use crate::graph::TaskGraph;
use crate::history::History;
use crate::merge::merge;
use crate::rules::{self, script};
use crate::source::Source;
use crate::{links, patch, tasks};

#[derive(Default)]
pub struct Undone {
    pub restored: Vec<PathBuf>,
    pub unlinked: Vec<PathBuf>,
    /// The links that the checkout's own tasks need. The executable stays with them.
    pub kept: Vec<PathBuf>,
}

/// The old modules come back first and the backups go last, so a rerun finishes what a killed run began.
pub fn undo(root: &Path, modules: &[&str]) -> Result<Undone, Error> {
    let root = &root.canonicalize().map_err(Error::reading(root))?;
    let lock = File::open(root).map_err(Error::reading(root))?;
    lock.lock().ok();
    let (mut checkout, history) = (Checkout::read(root)?, History::read(root)?);
    if history.has_lost_backups {
        return Err(Error::NoBackup);
    }
    let (mut undone, mut staged) = (Undone::default(), Vec::new());
    let is_free =
        |path: &Path| links::is_own(&root.join(path)) || root.join(path).symlink_metadata().is_err();
    for (path, copy) in history.modules.iter().filter(|(path, _)| is_free(path)) {
        let bytes = fs::read(copy).map_err(Error::reading(copy))?;
        crate::executable::create_directory_for(&root.join(path))?;
        staged.push(Staged::file(&root.join(path), &bytes, Attributes::LikeIfAllowed(copy))?);
        undone.restored.push(path.clone());
    }
    let mut originals = originals(root, &checkout, &history)?;
    for source in &mut checkout.sources {
        if let Some(original) = originals.remove(&source.path).filter(|it| it.content() != source.content()) {
            let path = root.join(&source.path);
            staged.push(Staged::file(
                &path,
                original.content().as_bytes(),
                Attributes::LikeIfAllowed(&path),
            )?);
            undone.restored.push(std::mem::replace(source, original).path);
        }
    }
    staged.into_iter().try_for_each(Staged::commit)?;

    let is_back =
        |module: &&str| history.modules.keys().any(|path| path.file_stem() == Some(module.as_ref()));
    let modules = Vec::from_iter(modules.iter().copied().filter(|module| !is_back(module)));
    let needed = links::places(&TaskGraph::new(&checkout.sources), &modules, &[]);
    let needed: BTreeSet<_> =
        needed.iter().map(|place| links::real_place(root, place)).collect::<Result<_, _>>()?;
    let files = checkout.file_directories.iter().map(|directory| directory.join(script::SOURCE));
    let own =
        checkout.library_files.iter().cloned().chain(files).filter(|path| links::is_own(&root.join(path)));
    (undone.kept, undone.unlinked) = own.partition(|path| needed.contains(path));
    for link in undone.unlinked.iter().map(|path| root.join(path)) {
        fs::remove_file(&link).map_err(WriteError::at(&link))?;
        // Only an empty one goes.
        let _ = fs::remove_dir(atomic::directory_of(&link));
    }
    if undone.kept.is_empty() {
        remove_own_directory(root)?;
    }
    Ok(undone)
}

/// In one step, since a part of the backups would be taken for all.
fn remove_own_directory(root: &Path) -> Result<(), WriteError> {
    let (own, hidden) = (root.join("holdfast.d"), root.join(".holdfast.d.removed"));
    let _ = fs::remove_dir_all(&hidden);
    if own.exists() {
        fs::rename(&own, &hidden).and_then(|()| fs::remove_dir_all(&hidden)).map_err(WriteError::at(&own))?;
    }
    Ok(())
}

/// Each file that has a backup, without Holdfast's changes.
///
/// Adopting the backup anew shows what those are. Where the file, brought up to date, differs from that, somebody has
/// edited it. A later backup is the original of a file that was updated and adopted again.
fn originals(
    root: &Path,
    checkout: &Checkout,
    history: &History,
) -> Result<BTreeMap<PathBuf, Source>, Error> {
    let adopted = |mut sources: Vec<Source>, mut history: History| {
        patch::apply(&mut sources, &mut history).map(|_| sources)
    };
    if let Some(unread) =
        checkout.unread.iter().find(|note| history.saved.contains_key(Path::new(&note.path)))
    {
        return Err(Error::Edited(unread.path.clone()));
    }
    let present = adopted(checkout.sources.clone(), History::read(root)?)?;
    let mut found = BTreeMap::new();
    for round in 0..history.saved.values().map(Vec::len).max().unwrap_or(0) {
        let saved =
            |source: &Source| history.saved.get(&source.path).and_then(|it| it.get(round).or(it.first()));
        let old =
            Vec::from_iter(checkout.sources.iter().map(|source| saved(source).unwrap_or(source).clone()));
        let bases = adopted(old.clone(), History::default())?;
        for ((old, base), now) in
            old.iter().zip(&bases).zip(&present).filter(|((old, _), _)| saved(old).is_some())
        {
            let merged = merge(&base.content(), &old.content(), &now.content());
            let merged = merged.and_then(|text| Source::parse(old.path.clone(), &text).ok());
            if let Some(merged) = merged.filter(|merged| !is_adopted(merged, history)) {
                found.entry(old.path.clone()).or_insert(merged);
            }
        }
    }
    let is_stuck =
        |source: &&Source| history.saved.contains_key(&source.path) && !found.contains_key(&source.path);
    match task::text::listing(checkout.sources.iter().filter(is_stuck).map(|source| source.path.display())) {
        stuck if stuck.is_empty() => Ok(found),
        stuck => Err(Error::Edited(stuck)),
    }
}

fn is_adopted(source: &Source, history: &History) -> bool {
    tasks::of(source).iter().any(|task| rules::rely_on(task.module()) && history.is_rewritten(task))
}
