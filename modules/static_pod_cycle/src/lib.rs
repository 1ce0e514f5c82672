//! Stops, starts, restarts and replaces static pods, with proof from the container runtime.

mod decide;
mod driver;
mod failures;
mod fingerprint;
mod folder;
mod images;
mod journal;
mod likeness;
mod listing;
mod lock;
mod module;
mod observer;
mod options;
mod pod;
mod quorum;
mod results;
mod selection;
mod spec;
mod staging;

pub use listing::{PodState, list};
pub use module::{MasterRestart, StaticPodCycle};
pub use options::Options;
pub use results::{Diff, PodResult, Results};
