//! Reading a checkout's playbooks and roles, within limits.

use std::fs;
use std::path::{Path, PathBuf};

use task::{file, text};

use crate::source::Source;
use crate::{Error, Note};

const DIRECTORIES: [&str; 2] = ["playbooks", "roles"];
/// These hold what is sent to hosts, or tests; Ansible reads no tasks from them.
const SKIPPED: [&str; 5] = ["files", "templates", "test", "tests", "src"];
/// A file that cannot be parsed is worth reporting only if it has one of these.
const TELLING_WORDS: [&str; 10] = [
    "master-restart",
    "oc_csr_approve",
    "healthz",
    "wait_for",
    "Ready",
    "--raw",
    "node/pods",
    "adm drain",
    "cluster-health",
    "snap/db",
];
// Release 3.11 has 1.5 MB of YAML among 3,000 entries, in files of up to 24 KB.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TOTAL_BYTES: usize = 32 << 20;
const MAX_ENTRIES: usize = 50_000;

#[derive(Default)]
pub struct Checkout {
    pub sources: Vec<Source>,
    pub unread: Vec<Note>,
    /// Every file in a `library` directory.
    pub library_files: Vec<PathBuf>,
    pub file_directories: Vec<PathBuf>,
    bytes: usize,
}

impl Checkout {
    /// Links are not followed: each playbook directory has one back to `roles`.
    pub fn read(root: &Path) -> Result<Self, Error> {
        for directory in DIRECTORIES {
            if !root.join(directory).is_dir() {
                return Err(Error::NoCheckout { path: root.into(), missing: directory });
            }
            if root.join(directory).is_symlink() {
                return Err(Error::Outside(root.join(directory)));
            }
        }
        Self::read_part(root)
    }

    /// The same for a backup, which may lack either directory.
    pub fn read_part(root: &Path) -> Result<Self, Error> {
        let mut checkout = Self::default();
        let mut directories =
            Vec::from_iter(DIRECTORIES.map(PathBuf::from).into_iter().filter(|it| root.join(it).is_dir()));
        let mut entries = 0;
        while let Some(directory) = directories.pop() {
            let absolute = root.join(&directory);
            for entry in fs::read_dir(&absolute).map_err(Error::reading(&absolute))? {
                let entry = entry.map_err(Error::reading(&absolute))?;
                let kind = entry.file_type().map_err(Error::reading(&entry.path()))?;
                let path = directory.join(entry.file_name());
                entries += 1;
                if entries > MAX_ENTRIES {
                    return Err(Error::TooLarge(format!("{MAX_ENTRIES} files and directories")));
                }
                if entry.file_name().as_encoded_bytes().starts_with(b".") {
                    continue;
                }
                let is_yaml = path.extension().is_some_and(|end| end == "yml" || end == "yaml");
                if kind.is_dir() {
                    checkout.file_directories.extend(path.ends_with("files").then(|| path.clone()));
                    directories.extend(SKIPPED.iter().all(|name| !path.ends_with(name)).then_some(path));
                } else if directory.ends_with("library") {
                    checkout.library_files.push(path);
                } else if kind.is_file() && is_yaml {
                    checkout.add(root, path)?;
                }
            }
        }
        checkout.sources.sort_by(|a, b| a.path.cmp(&b.path));
        checkout.library_files.sort();
        Ok(checkout)
    }

    fn add(&mut self, root: &Path, path: PathBuf) -> Result<(), Error> {
        let bytes = match file::read_bytes(&root.join(&path), MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) => {
                self.unread.push(Note::on_file(path, format!("it {}", error.problem)));
                return Ok(());
            }
        };
        self.bytes += bytes.len();
        if self.bytes > MAX_TOTAL_BYTES {
            return Err(Error::TooLarge(format!("{} of YAML", text::size(MAX_TOTAL_BYTES as u64))));
        }
        let content = str::from_utf8(&bytes).map_err(|_| "it is not UTF-8 text".to_owned());
        match content.and_then(|content| Source::parse(path.clone(), content)) {
            Ok(source) => self.sources.push(source),
            Err(reason) => {
                let content = file::decode(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes).into());
                if TELLING_WORDS.iter().any(|word| content.contains(word)) {
                    self.unread.push(Note::on_file(path, reason));
                }
            }
        }
        Ok(())
    }
}
