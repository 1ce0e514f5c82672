//! Why a checkout cannot be adopted.

use std::io;
use std::path::{Path, PathBuf};

use task::atomic::WriteError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a checkout of openshift-ansible: it has no {missing} directory", path.display())]
    NoCheckout { path: PathBuf, missing: &'static str },
    #[error("{} leads out of the checkout, and nothing is written outside it", .0.display())]
    Outside(PathBuf),
    #[error("the checkout is past the limit of {0}")]
    TooLarge(String),
    #[error("{} changed while the patch was being made; run this again", .0.display())]
    Changed(PathBuf),
    #[error("the changes to {} do not fit together: {reason}", .0.display(), reason = .1)]
    Broken(PathBuf, String),
    #[error(
        "holdfast.d/backup-1 is gone, so the files as they were are not known; take them from version control"
    )]
    NoBackup,
    #[error(
        "nothing was undone, since these were edited where Holdfast had changed them: {0}. Copy each from \
         holdfast.d/backup-1, make the edit again, and rerun"
    )]
    Edited(String),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Write(#[from] WriteError),
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.into(), cause }
    }
}
