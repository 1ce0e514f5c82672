//! Moves an openshift-ansible checkout onto the modules.
//!
//! [`Plan::new`] reads the checkout and decides; only [`Plan::write`] changes it. Tasks are
//! matched by what they do (`rules`), and edited as text, so that all else stays as it was written.

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}

mod checkout;
mod editor;
mod error;
pub mod executable;
mod graph;
mod history;
mod links;
mod merge;
mod note;
mod patch;
mod plan;
mod readers;
mod retries;
mod rules;
mod source;
mod tasks;
mod undo;
mod words;

pub use error::Error;
pub use executable::EXECUTABLE;
pub use links::{Link, shadows};
pub use note::Note;
pub use plan::Plan;
pub use undo::{Undone, undo};
