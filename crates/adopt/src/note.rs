//! What the report says of one place.

use std::path::PathBuf;

use serde::Serialize;

use crate::tasks::Task;

/// A place that was changed, or left with a reason.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Note {
    pub path: String,
    /// None where the note is on the whole file.
    pub task: Option<String>,
    pub text: String,
}

impl Note {
    pub(crate) fn on_file(path: PathBuf, text: String) -> Self {
        Self { path: path.display().to_string(), task: None, text }
    }

    pub(crate) fn on_task(task: &Task, text: String) -> Self {
        Self { task: Some(task.name().to_owned()), ..Self::on_file(task.source.path.clone(), text) }
    }
}
