//! The watched folder and the two beside it, and what is done to one pod's files there.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use node::kubelet::Kubelet;
use node::manifest::{self, ManifestFile};
use task::{Cause, Failure, Run};

use crate::decide::ManifestState;
use crate::fingerprint::Digest;
use crate::journal::{self, Backup, Journal, JournalError};
use crate::staging::{self, WriteError};

#[derive(Clone, Debug)]
pub struct Folder {
    pub watched: PathBuf,
    pub parked: PathBuf,
    /// Journals, backups and logs.
    pub state: PathBuf,
}

impl Folder {
    /// The given folder, else the kubelet's. `None` on a host that has neither.
    pub fn find(given: Option<&Path>, kubelet: &Kubelet) -> Option<Self> {
        let own = kubelet.manifest_dir.as_deref();
        // By whatever path the folder is named, parked manifests must be found again.
        let path = match given {
            Some(given) => own.filter(|own| is_same_folder(own, given)).unwrap_or(given),
            None => own?,
        };
        let watched = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let parked = manifest::parked_dir(&watched);
        Some(Self { state: parked.with_extension("holdfast"), parked, watched })
    }

    pub fn exists(&self) -> bool {
        self.watched.exists() || self.parked.exists()
    }

    /// The watched files, and the parked ones.
    pub fn read(&self) -> Result<(Vec<ManifestFile>, Vec<ManifestFile>), Failure> {
        let read = |path: &Path| match manifest::read_folder(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            outcome => outcome.map_err(|error| {
                let msg = format!(
                    "The manifest folder {} cannot be read: {error}. Run as root, or check manifest_dir.",
                    path.display()
                );
                Failure::new(Cause::PodNotFound, msg)
            }),
        };
        Ok((read(&self.watched)?, read(&self.parked)?))
    }

    pub fn files_of(&self, name: &str) -> PodFiles {
        PodFiles {
            watched: self.watched.join(name),
            parked: self.parked.join(name),
            state: self.state.join(name),
        }
    }
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

#[derive(Clone, Debug)]
pub struct PodFiles {
    pub watched: PathBuf,
    pub parked: PathBuf,
    /// What the names of its files in the state folder start with.
    state: PathBuf,
}

impl PodFiles {
    fn state_file(&self, suffix: &str) -> PathBuf {
        self.state.with_added_extension(suffix)
    }

    pub fn backup(&self, backup: &Backup) -> PathBuf {
        self.state_file(if backup.healthy { "last-good" } else { "previous" })
    }

    pub fn rejected(&self) -> PathBuf {
        self.state_file("rejected")
    }

    pub fn manifest_state(&self) -> Option<ManifestState> {
        let metadata = std::fs::metadata(&self.watched).ok()?;
        let changed =
            Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        let bytes = task::file::read_bytes(&self.watched, manifest::MAX_BYTES).unwrap_or_default();
        Some(ManifestState { digest: Digest::of(&bytes), changed })
    }

    /// A damaged journal must not keep a master from being restarted. One from a later release
    /// may hold a change that only that release can finish.
    pub fn read_journal(&self, run: &Run) -> Result<Journal, Failure> {
        let path = self.state_file("journal");
        let problem = match task::file::read_bytes(&path, journal::MAX_BYTES)
            .map(|bytes| Journal::parse(&bytes))
        {
            Ok(Ok(journal)) => return Ok(journal),
            Err(_) if !path.exists() => return Ok(Journal::default()),
            Ok(Err(error @ JournalError::Version(_))) => {
                let msg = format!(
                    "The journal {} {error}. Use the release of Holdfast that wrote it, or remove the file.",
                    path.display()
                );
                return Err(Failure::new(Cause::JournalUnsupported, msg));
            }
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.problem.to_string(),
        };
        run.warn(format!(
            "The journal {} {problem}, and is ignored. An earlier run's change will not be rolled back.",
            path.display()
        ));
        Ok(Journal::default())
    }

    pub fn write_journal(&self, journal: &Journal) -> Result<(), WriteError> {
        staging::write(&self.state_file("journal"), &journal.to_bytes(), None)
    }

    pub fn back_up(&self, current: &ManifestFile, backup: &Backup) -> Result<(), WriteError> {
        staging::write(&self.backup(backup), &current.bytes, Some(&current.path))
    }

    pub fn place(&self, bytes: &[u8], current: Option<&ManifestFile>) -> Result<(), WriteError> {
        staging::write(&self.watched, bytes, current.map(|file| file.path.as_path()))?;
        // It has been backed up, and would lose to the watched file anyway.
        if current.is_some_and(|file| file.path == self.parked) {
            let _ = std::fs::remove_file(&self.parked);
        }
        Ok(())
    }

    pub fn restore(&self, backup: &Backup, bytes: &[u8], rejected: &[u8]) -> Result<(), WriteError> {
        // On a full disk the backup itself is moved, which needs no space.
        staging::write(&self.watched, bytes, Some(&self.watched))
            .or_else(|error| staging::relocate(&self.backup(backup), &self.watched).map_err(|_| error))?;
        // Only a convenience: whoever brought the manifest has it too.
        let _ = staging::write(&self.rejected(), rejected, None);
        Ok(())
    }

    pub fn park(&self) -> Result<(), WriteError> {
        staging::relocate(&self.watched, &self.parked)
    }

    pub fn unpark(&self) -> Result<(), WriteError> {
        staging::relocate(&self.parked, &self.watched)
    }

    /// Moves the parked file out of the way of a watched one, and returns where to.
    pub fn supersede(&self) -> Result<PathBuf, WriteError> {
        let path = self.state_file("superseded");
        staging::relocate(&self.parked, &path).map(|()| path)
    }

    pub fn keep_log(&self, name: &str, lines: &[String]) -> Result<PathBuf, WriteError> {
        let path = self.state_file(&format!("{name}.log"));

        staging::write(&path, node::logs::redacted(lines).as_bytes(), None).map(|()| path)
    }
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        let remedy = match error.source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Free some space there",
            io::ErrorKind::PermissionDenied => "Run as root (become: true)",
            _ => "Make the folder writable",
        };
        Self::new(Cause::WriteFailed, format!("Holdfast {error}. {remedy} and run again."))
    }
}
