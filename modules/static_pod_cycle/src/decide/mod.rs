//! Every decision of a cycle, without I/O: observations in, one step at a time out.

mod cycle;
mod halt;
mod launch;
mod observation;
mod origin;
mod plan;
#[cfg(test)]
mod simulation;
mod step;
#[cfg(test)]
mod tests;

pub use cycle::Cycle;
pub use halt::Halt;
pub use observation::{Contact, Container, Kubelet, ManifestState, Observation, Pod, State, Time};
pub use origin::{Origin, wanted_pod};
pub use plan::{Plan, Request, Revision, Rollback, Rules, Stored};
pub use step::{Answer, Ending, Fault, Procedure, Step, Stuck, Undo, Waiting};
