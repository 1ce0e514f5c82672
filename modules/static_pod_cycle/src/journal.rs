//! What one run tells the next about a manifest. `docs/recovery.md` describes the format.

use serde::{Deserialize, Serialize};

use crate::fingerprint::{Digest, Fingerprint};

/// Raised only for a change that an older release would misread; added keys are ignored.
const VERSION: u64 = 1;
/// Enough for every pod that can still be in the runtime.
const REMEMBERED_PODS: usize = 8;
/// A journal is about 3 KiB at most.
pub const MAX_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Journal {
    /// Oldest first.
    #[serde(default)]
    pods: Vec<KnownPod>,
    /// A replacement that has been neither proved nor undone.
    #[serde(default)]
    pub change: Option<Change>,
}

/// A pod that was seen to come from a manifest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct KnownPod {
    uid: String,
    #[serde(flatten)]
    manifest: Fingerprint,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub from: Backup,
    /// The new manifest, after the failed one that it follows, if any.
    pub to: Vec<Digest>,
    /// Whether a later run that brings no manifest of its own may undo it.
    pub rollback: bool,
    /// In seconds since the Unix epoch.
    pub opened_at: u64,
}

/// A manifest that was saved before it was replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backup {
    pub file: Digest,
    /// Whether its pod was passing its probes.
    pub healthy: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("is damaged ({0})")]
    Damaged(#[from] serde_json::Error),
    #[error("has version {0}, and this release knows only version {VERSION}")]
    Version(u64),
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

impl Journal {
    pub fn parse(bytes: &[u8]) -> Result<Self, JournalError> {
        #[derive(Deserialize)]
        struct Anything {}

        match serde_json::from_slice::<Versioned<Anything>>(bytes)?.version {
            VERSION => Ok(serde_json::from_slice(bytes)?),
            other => Err(JournalError::Version(other)),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let versioned = Versioned { version: VERSION, content: self };
        let mut bytes = serde_json::to_vec_pretty(&versioned).expect("a journal holds only JSON values");
        bytes.push(b'\n');
        bytes
    }

    pub fn manifest_of(&self, uid: &str) -> Option<&Fingerprint> {
        self.pods.iter().find(|pod| pod.uid == uid).map(|pod| &pod.manifest)
    }

    pub fn learn(&mut self, uid: &str, manifest: &Fingerprint) {
        if self.manifest_of(uid) == Some(manifest) {
            return;
        }
        self.pods.retain(|pod| pod.uid != uid);
        self.pods.push(KnownPod { uid: uid.into(), manifest: manifest.clone() });
        self.pods.drain(..self.pods.len().saturating_sub(REMEMBERED_PODS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written by release 0.1.0. Never edit it: every later release must open it.
    const VERSION_1: &[u8] = include_bytes!("../fixtures/version-1.journal");

    #[test]
    fn a_version_1_journal_opens_with_its_meaning() {
        let journal = Journal::parse(VERSION_1).unwrap();
        let known = journal.manifest_of("5f0c7e1d9a8b4c3d2e1f0a9b8c7d6e5f").unwrap();
        assert_eq!(known.file, Digest::of(b"old"));
        assert_eq!(known.document, Digest::of(b"document"));
        assert_eq!(known.essentials, Digest::of(b"essentials"));
        let from = Backup { file: Digest::of(b"old"), healthy: true };
        assert_eq!(
            journal.change,
            Some(Change { from, to: vec![Digest::of(b"new")], rollback: true, opened_at: 1_790_000_000 })
        );
        assert_eq!(journal.to_bytes(), VERSION_1);
    }

    #[test]
    fn added_keys_are_ignored_and_another_version_is_refused() {
        assert_eq!(Journal::parse(br#"{"version": 1, "later": [1]}"#).unwrap(), Journal::default());
        let refused = Journal::parse(br#"{"version": 2, "pods": "of another shape"}"#);
        assert!(matches!(refused, Err(JournalError::Version(2))));
        assert!(matches!(Journal::parse(b"{}"), Err(JournalError::Damaged(_))));
    }

    #[test]
    fn only_the_latest_pods_are_remembered() {
        let mut journal = Journal::parse(VERSION_1).unwrap();
        let manifest = journal.pods[0].manifest.clone();
        (0..100).for_each(|uid| journal.learn(&uid.to_string(), &manifest));
        assert_eq!(journal.pods.len(), REMEMBERED_PODS);
        assert!(journal.manifest_of("99").is_some() && journal.manifest_of("0").is_none());
    }

    #[test]
    fn a_mutated_journal_is_refused_or_survives_a_round_trip() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let mut bytes = VERSION_1.to_vec();
            let at = random.usize(..bytes.len());
            match random.u8(..3) {
                0 => bytes.truncate(at),
                1 => bytes[at] = random.u8(..),
                _ => drop(bytes.splice(at..at, std::iter::repeat_n(b'[', random.usize(..500)))),
            }
            if let Ok(journal) = Journal::parse(&bytes) {
                assert_eq!(Journal::parse(&journal.to_bytes()).unwrap(), journal);
            }
        }
    }
}
