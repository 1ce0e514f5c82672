//! What a checkout's files were before Holdfast changed them: in its backups, or as this run found them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::checkout::Checkout;
use crate::error::Error;
use crate::executable::EXECUTABLE;
use crate::source::Source;
use crate::tasks::{self, Task};

/// Each write saves what it replaces in a directory of this name and a new number.
pub const BACKUP: &str = "holdfast.d/backup-";

#[derive(Default)]
pub struct History {
    /// Each file's versions in the backups, oldest first.
    pub saved: BTreeMap<PathBuf, Vec<Source>>,
    /// The newest backup of each module that was removed or replaced by a link.
    pub modules: BTreeMap<PathBuf, PathBuf>,
    found: BTreeMap<PathBuf, Source>,
    /// As where `holdfast.d/backup-*` was kept out of version control.
    pub has_lost_backups: bool,
}

impl History {
    pub fn read(root: &Path) -> Result<Self, Error> {
        let entries = fs::read_dir(root.join("holdfast.d")).into_iter().flatten().flatten();
        let number =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("backup-")?.parse::<u32>().ok();
        let mut numbers = Vec::from_iter(entries.filter_map(number));
        numbers.sort_unstable();
        let has_lost_backups = !numbers.contains(&1) && root.join(EXECUTABLE).exists();
        let mut history = Self { has_lost_backups, ..Self::default() };
        for directory in numbers.into_iter().map(|number| root.join(format!("{BACKUP}{number}"))) {
            let backup = Checkout::read_part(&directory)?;
            history
                .modules
                .extend(backup.library_files.into_iter().map(|path| (path.clone(), directory.join(path))));
            for source in backup.sources {
                history.saved.entry(source.path.clone()).or_default().push(source);
            }
        }
        Ok(history)
    }

    /// Notes the files that a run begins with.
    pub fn begin_with(&mut self, sources: &[Source]) {
        self.found = sources.iter().map(|source| (source.path.clone(), source.clone())).collect();
    }

    /// Whether the task's call of a module is Holdfast's work, and not the checkout's own.
    pub fn is_rewritten(&self, task: &Task) -> bool {
        let path = &task.source.path;
        let first = self.saved.get(path).and_then(|versions| versions.first()).or(self.found.get(path));
        self.has_lost_backups || !first.is_some_and(|first| holds(first, task))
    }

    /// Whether it was there when this run began.
    pub fn was_found(&self, task: &Task) -> bool {
        self.found.get(&task.source.path).is_some_and(|found| holds(found, task))
    }

    /// The tasks of this name in the file's backups, newest first.
    pub fn namesakes(&self, task: &Task) -> Vec<Task<'_>> {
        let versions = self.saved.get(&task.source.path).into_iter().flatten().rev();
        versions.flat_map(tasks::of).filter(|old| old.text("name") == task.text("name")).collect()
    }
}

/// `oc_csr_approve` keeps its name, and is told from the old one by its timeout.
fn holds(source: &Source, task: &Task) -> bool {
    let sign = |task: &Task| (task.name().to_owned(), task.module().to_owned(), task.argument("timeout"));
    tasks::of(source).iter().any(|other| sign(other) == sign(task))
}
