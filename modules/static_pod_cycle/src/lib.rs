//! Stops, starts, restarts and replaces static pods, with proof from the container runtime.

mod context;
mod decide;
mod diff;
mod downtime;
mod driver;
mod exemptions;
mod failures;
mod files;
mod fingerprint;
mod job;
mod journal;
mod kubelet_log;
mod listing;
mod matching;
mod module;
mod observer;
mod options;
mod preflight;
mod proof;
mod quorum;
mod results;
mod selection;
mod sequence;
mod spec;

pub use diff::Diff;
pub use listing::{PodState, list};
pub use module::{MasterRestart, StaticPodCycle};
pub use options::EDITS;
pub use options::Options;
pub use results::{PodResult, Results};
