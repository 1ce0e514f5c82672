//! The options as validated types.

use std::time::Duration;

use cluster::Version;
use node::Overrides;
use node::flags::Flags;
use node::runtime::pull;
use task::{Args, Failure};

/// A registry that stays away for longer is not waited for.
const PULL_RETRIES: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Resumed,
    Inspected,
    Prepared,
    Upgraded,
    KubeletRestarted,
    Finished,
}

pub struct Options {
    pub(crate) state: State,
    pub(crate) target: Version,
    /// With a vendor's suffix, which kubeadm puts in the images' tags.
    pub(crate) full_version: String,
    pub(crate) kubeadm_args: Vec<String>,
    pub(crate) kubeadm_flags: Flags,
    pub(crate) images: Vec<String>,
    pub(crate) snapshot: Option<String>,
    pub(crate) force: bool,
    pub(crate) pulling: pull::Options,
    pub(crate) timeout: Duration,
    pub(crate) overrides: Overrides,
}

impl Options {
    pub(crate) fn new(args: &Args) -> Result<Self, Failure> {
        let version: String = args.get("version")?;
        let kubeadm_args = shlex::split(&args.optional::<String>("kubeadm_args").unwrap_or_default())
            .ok_or_else(|| Failure::invalid_options("kubeadm_args has a quote that is not closed"))?;
        let kubeadm_flags = Flags::parse(&kubeadm_args);
        if kubeadm_flags.get("dry-run").is_some() {
            return Err(Failure::invalid_options("kubeadm_args must not hold --dry-run; use check mode"));
        }
        Ok(Self {
            state: match args.get::<String>("state")?.as_str() {
                "resumed" => State::Resumed,
                "inspected" => State::Inspected,
                "prepared" => State::Prepared,
                "upgraded" => State::Upgraded,
                "kubelet_restarted" => State::KubeletRestarted,
                _ => State::Finished,
            },
            target: Version::target(&version)?,
            full_version: format!("v{}", version.trim().trim_start_matches('v')),
            kubeadm_args,
            kubeadm_flags,
            images: args.list("images"),
            snapshot: args.optional("snapshot"),
            force: args.get("force")?,
            pulling: pull::Options {
                auth_file: args.optional("auth_file"),
                pull_timeout: args.get("pull_timeout")?,
                timeout: PULL_RETRIES,
                preflight: args.get("preflight")?,
            },
            timeout: args.get("timeout")?,
            overrides: Overrides::from_args(args)?,
        })
    }
}
