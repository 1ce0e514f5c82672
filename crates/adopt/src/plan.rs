//! All that adopting a checkout takes, to be shown or written.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use similar::TextDiff;
use task::atomic::{Attributes, Staged, WriteError};

use crate::checkout::Checkout;
use crate::executable::{self, EXECUTABLE};
use crate::graph::TaskGraph;
use crate::history::{BACKUP, History};
use crate::links::{self, Link};
use crate::{Error, Note, patch};

struct Patched {
    path: PathBuf,
    old: String,
    new: String,
}

pub struct Plan<'a> {
    pub changed: Vec<Note>,
    pub left: Vec<Note>,
    pub links: Vec<Link>,
    /// Modules that would be run instead of Holdfast's.
    pub removed: Vec<PathBuf>,
    /// `None` when the checkout has it already, or has no use for it.
    pub executable: Option<&'a [u8]>,
    root: PathBuf,
    files: Vec<Patched>,
    /// Only the files as they were before any adoption may be the first.
    first_backup: u32,
}

impl<'a> Plan<'a> {
    /// `modules` are the names under which `executable` is an Ansible module.
    pub fn new(root: &Path, executable: &'a [u8], modules: &[&str]) -> Result<Self, Error> {
        let root = root.canonicalize().map_err(Error::reading(root))?;
        let mut checkout = Checkout::read(&root)?;
        let mut history = History::read(&root)?;
        let mut patch = patch::apply(&mut checkout.sources, &mut history)?;
        patch.left.append(&mut checkout.unread);
        for notes in [&mut patch.changed, &mut patch.left] {
            notes.sort_by(|a, b| a.path.cmp(&b.path));
        }
        let files = checkout.sources.iter().filter_map(|source| {
            let (path, old) = patch.originals.remove_entry(&source.path)?;
            Some(Patched { path, old, new: source.content() })
        });
        let files = files.collect();

        let modules = links::modules_to_link(&root, modules, &checkout.library_files);
        let mut removed = checkout.library_files;
        removed.retain(|file| modules.iter().any(|module| links::shadows(file, module)));
        let places = links::places(&TaskGraph::new(&checkout.sources), &modules, &removed);
        let own_copy = root.join(links::real_place(&root, Path::new(EXECUTABLE))?);
        let is_wanted = !places.is_empty() && !executable::is_current(&own_copy, executable);
        Ok(Self {
            changed: patch.changed,
            left: patch.left,
            links: links::missing(&root, places)?,
            removed,
            executable: is_wanted.then_some(executable),
            root,
            first_backup: if history.has_lost_backups { 2 } else { 1 },
            files,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.links.is_empty() && self.removed.is_empty() && self.executable.is_none()
    }

    /// The changes to playbooks and roles, as a unified diff.
    pub fn diff(&self) -> String {
        let of_file = |file: &Patched| {
            let [old, new] = ["a", "b"].map(|side| format!("{side}/{}", file.path.display()));
            TextDiff::from_lines(&file.old, &file.new).unified_diff().header(&old, &new).to_string()
        };
        self.files.iter().map(of_file).collect()
    }

    /// Gives the directory that holds the files as they were, if any was replaced.
    ///
    /// All is written under hidden names first, so a full disk or a read-only directory changes
    /// nothing. Modules are in place before the tasks that call them, so the checkout also works
    /// when this is killed halfway, and a rerun finishes.
    pub fn write(&self) -> Result<Option<PathBuf>, Error> {
        // Two runs at once would remove each other's hidden links, and pick the same backup directory.
        let lock = File::open(&self.root).map_err(Error::reading(&self.root))?;
        lock.lock().ok();

        let mut staged = Vec::new();
        if let Some(executable) = self.executable {
            staged.push(executable::stage(&self.root.join(EXECUTABLE), executable)?);
        }
        for link in &self.links {
            let path = self.root.join(&link.path);
            executable::create_directory_for(&path)?;
            staged.push(Staged::symlink(&path, &link.target)?);
        }
        let mut replacements = Vec::new();
        for file in &self.files {
            let path = self.root.join(&file.path);
            if fs::read(&path).map_err(Error::reading(&path))? != file.old.as_bytes() {
                return Err(Error::Changed(path));
            }
            replacements.push(Staged::file(&path, file.new.as_bytes(), Attributes::LikeIfAllowed(&path))?);
        }
        let backup = self.back_up()?;

        staged.into_iter().try_for_each(Staged::commit)?;
        for path in self.removed.iter().map(|path| self.root.join(path)) {
            fs::remove_file(&path).map_err(WriteError::at(&path))?;
        }
        replacements.into_iter().try_for_each(Staged::commit)?;
        Ok(backup)
    }

    fn back_up(&self) -> Result<Option<PathBuf>, Error> {
        let paths = self.files.iter().map(|file| &file.path).chain(&self.removed);
        let paths = paths.chain(self.links.iter().map(|link| &link.path));
        let paths: Vec<_> = paths.filter(|path| self.root.join(path).is_file()).collect();
        let mut directories =
            (self.first_backup..u32::MAX).map(|number| self.root.join(format!("{BACKUP}{number}")));
        let Some(directory) = directories.find(|directory| !directory.exists()).filter(|_| !paths.is_empty())
        else {
            return Ok(None);
        };
        for path in paths {
            let copy = directory.join(path);
            fs::create_dir_all(copy.parent().unwrap_or(&directory))
                .and_then(|()| fs::copy(self.root.join(path), &copy))
                .and_then(|_| File::open(&copy)?.sync_all())
                .map_err(WriteError::at(&copy))?;
        }
        Ok(Some(directory))
    }
}
