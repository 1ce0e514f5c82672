//! What an unfinished upgrade keeps on a host. `docs/recovery.md` has the format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use task::atomic::{self, Attributes, WriteError};
use task::file::{self, Problem};
use task::{Cause, Failure};

const DIRECTORY: &str = "/var/lib/holdfast/kubeadm-upgrade";
const VERSION: u32 = 1;
const LIMIT: u64 = 16 << 20;

/// kubeadm's subcommand.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Apply,
    Node,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub target: String,
    pub command: Command,
    pub kubeadm_succeeded: bool,
    /// The control plane's, by path, as they were when kubeadm was last started.
    pub manifests: BTreeMap<PathBuf, String>,
}

/// A file beside the record.
pub fn beside(name: &str) -> PathBuf {
    Path::new(DIRECTORY).join(name)
}

pub fn create_directory() -> Result<(), WriteError> {
    atomic::create_private_directories(Path::new(DIRECTORY))
}

pub fn path() -> PathBuf {
    beside("upgrade.json")
}

impl Record {
    pub fn new(target: String, command: Command, manifests: BTreeMap<PathBuf, String>) -> Self {
        Self { version: VERSION, target, command, kubeadm_succeeded: false, manifests }
    }

    pub fn read() -> Result<Option<Self>, Failure> {
        let bytes = match file::read_bytes(&path(), LIMIT) {
            Err(error) if matches!(error.problem, Problem::Missing) => return Ok(None),
            bytes => bytes.map_err(|error| Failure::new(Cause::HostUnreadable, format!("{error}.")))?,
        };
        let record = serde_json::from_slice::<Self>(&bytes).ok().filter(|record| record.version == VERSION);
        record.map(Some).ok_or_else(|| {
            let msg = format!(
                "{} is damaged, or of a later release of Holdfast. Use that release, or remove the file to begin anew.",
                path().display()
            );
            Failure::new(Cause::JournalUnsupported, msg)
        })
    }

    pub fn save(&self) -> Result<(), WriteError> {
        create_directory()?;
        atomic::write(&path(), &serde_json::to_vec_pretty(self).unwrap_or_default(), Attributes::PRIVATE)
    }

    pub fn remove() -> Result<(), WriteError> {
        std::fs::remove_file(path()).map_err(WriteError::at(&path()))
    }
}
