//! The container runtime: CRI and Docker's Engine API.

mod client;
mod config_files;
mod cri;
mod docker;
mod engine;
mod log_file;
mod messages;
pub mod pull;
pub mod retry;
mod service;
mod socket;
#[cfg(test)]
mod tests;
mod types;

pub use self::client::Runtime;
pub use self::service::RuntimeService;
pub use self::types::{
    Container, ContainerStatus, ExecOutput, Result, RuntimeError, Sandbox, State, short_id,
};
