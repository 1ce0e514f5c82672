//! An API server: kubeconfig, dialling, list and watch, health checks, and errors sorted by cause.

mod backoff;
mod client;
mod credentials;
mod dial;
pub mod dns;
mod endpoint;
mod error;
mod exec;
pub mod health;
pub mod heartbeat;
pub mod kubeconfig;
pub mod objects;
mod options;
pub mod path;
mod pool;
mod proxy;
mod reply;
mod resource;
pub mod retry;
mod stream;
mod target;
#[cfg(test)]
mod tests;
pub mod tls;
mod tunnel;
mod version;
pub mod versions;
pub mod watcher;

pub use backoff::Backoff;
pub use client::Client;
pub use endpoint::Endpoint;
pub use error::{ApiError, Distrust, is_outage};
pub use options::{CONNECTION_OPTIONS, ConnectionOptions, SERVER_RESULT};
pub use proxy::proxy_for;
pub use reply::{Lines, Reply};
pub use resource::Resource;
pub use stream::{Io, Stream};
pub use version::Version;
