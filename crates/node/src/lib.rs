//! This host: its layout, kubelet, container runtime, manifests, probes and logs.

mod api_proxy;
pub mod certificates;
mod component;
pub mod config_file;
mod credential_provider;
pub mod daemon;
pub mod etcd_access;
pub mod etcd_unit;
#[cfg(test)]
mod fixtures;
pub mod flags;
mod host;
pub mod hurry;
pub mod image;
mod json_log;
pub mod keyring;
pub mod kubelet;
mod layout;
pub mod logs;
pub mod manifest;
mod overrides;
pub mod probe;
mod program;
pub mod redaction;
pub mod runtime;
pub mod settings;
pub mod sockets;
pub mod systemd;
mod unit_file;

pub use self::api_proxy::api_proxies;
pub use self::component::Component;
pub use self::host::{ETCD_HOLD, ETCD_UNIT, EtcdService, Host};
pub use self::layout::{LAYOUTS, Layout};
pub use self::overrides::{OVERRIDE_OPTIONS, Overrides};
pub use self::program::{is_installed, locate, output as run_program};
