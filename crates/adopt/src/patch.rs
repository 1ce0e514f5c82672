//! Applying the rules to parsed files until none has anything left to do. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::graph::TaskGraph;
use crate::history::History;
use crate::note::Note;
use crate::rules;
use crate::source::{Edit, Source};

/// Rewrites that touch the same lines take turns, a pass each. Real checkouts need three.
const MAX_PASSES: usize = 8;
/// Each place takes a look at the whole checkout, so this bounds the time. Release 3.11 has 60.
const MAX_PLACES: usize = 500;

#[derive(Default)]
pub struct Patch {
    pub changed: Vec<Note>,
    pub left: Vec<Note>,
    /// What the changed files held before.
    pub originals: BTreeMap<PathBuf, String>,
}

/// Leaves `sources` as they are after the patch.
pub fn apply(sources: &mut [Source], history: &mut History) -> Result<Patch, Error> {
    history.begin_with(sources);
    let mut patch = Patch::default();
    for pass in 0..=MAX_PASSES {
        patch.left.clear();
        let edits = patch.decide(&TaskGraph::new(sources), history, pass == MAX_PASSES)?;
        if edits.is_empty() {
            break;
        }
        for source in sources.iter_mut().filter(|source| edits.iter().any(|edit| edit.path == source.path)) {
            let edited =
                source.edited(&edits).map_err(|reason| Error::Broken(source.path.clone(), reason))?;
            patch.originals.entry(source.path.clone()).or_insert_with(|| source.content());
            *source = edited;
        }
    }
    Ok(patch)
}

impl Patch {
    /// The edits of one pass. None of them overlap.
    fn decide(&mut self, graph: &TaskGraph, history: &History, is_last: bool) -> Result<Vec<Edit>, Error> {
        let mut accepted: Vec<Edit> = Vec::new();
        let results = graph.tasks().filter_map(|task| Some((task, rules::apply(task, graph).transpose()?)));
        let too_many = || Err(Error::TooLarge(format!("{MAX_PLACES} tasks to examine")));
        if graph.tasks().filter(|task| rules::switches_kubelet(task)).count() > MAX_PLACES {
            return too_many();
        }
        let results: Vec<_> = results.take(MAX_PLACES + 1).collect();
        if results.len() > MAX_PLACES {
            return too_many();
        }
        for (task, result) in results {
            match result.and_then(|rewrite| check(&rewrite.edits, graph).map(|()| rewrite)) {
                Err(reason) => {
                    log::debug!("{}: \"{}\" is left: {reason}", task.source.path.display(), task.name());
                    self.left.push(Note::on_task(task, reason));
                }
                Ok(_) if is_last => {
                    let reason = "too many other changes touch its lines; run adopt again";
                    self.left.push(Note::on_task(task, reason.into()));
                }
                Ok(rewrite)
                    if rewrite.edits.iter().any(|edit| accepted.iter().any(|other| edit.overlaps(other))) => {
                }
                Ok(rewrite) => {
                    log::debug!(
                        "{}: \"{}\" is rewritten: {}",
                        task.source.path.display(),
                        task.name(),
                        rewrite.summary
                    );
                    self.changed.push(Note::on_task(task, rewrite.summary.into()));
                    accepted.extend(rewrite.edits);
                }
            }
        }
        for (task, edit) in
            graph.tasks().filter_map(|task| Some((task, rules::settings::edit(task, history)?)))
        {
            let edits = [edit];
            if !is_last
                && !accepted.iter().any(|other| edits[0].overlaps(other))
                && check(&edits, graph).is_ok()
            {
                let note = Note::on_task(task, "is brought up to date with this release".into());
                self.changed.extend(history.was_found(task).then_some(note));
                accepted.extend(edits);
            }
        }
        Ok(accepted)
    }
}

/// Tries a rewrite by itself: it may drop an anchor, say, that is used further down.
fn check(edits: &[Edit], graph: &TaskGraph) -> Result<(), String> {
    let paths: BTreeSet<&Path> = edits.iter().map(|edit| edit.path.as_path()).collect();
    for source in graph.sources.iter().filter(|source| paths.contains(source.path.as_path())) {
        source.edited(edits).map_err(|reason| format!("the file would not survive the change: {reason}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests;
