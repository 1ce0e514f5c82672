//! Having every image present before anything is stopped.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::keyring::Keyring;
use crate::kubelet::Kubelet;
use crate::manifest::{ContainerSpec, Manifest};
use task::{Cause, Deadline, Failure, Run};

use super::client::Runtime;
use super::retry;
use super::types::RuntimeError;

/// A registry that is briefly away is not hammered.
const RETRY: Duration = Duration::from_secs(2);
/// How registries say that asking again is no use.
const REFUSALS: [&str; 8] = [
    "not found",
    "manifest unknown",
    "unauthorized",
    "denied",
    "authentication required",
    "authorization failed",
    "no basic auth credentials",
    "invalid reference format",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    pub image: String,
    /// The kubelet will pull it although it is there, and start nothing if that fails.
    pub is_always_pulled: bool,
}

impl Need {
    pub fn present(image: impl Into<String>) -> Self {
        Self { image: image.into(), is_always_pulled: false }
    }

    pub fn of(manifest: &Manifest) -> impl Iterator<Item = Self> {
        let need =
            |spec: &ContainerSpec| Self { image: spec.image.clone(), is_always_pulled: spec.always_pulls() };
        manifest.init_containers.iter().chain(&manifest.containers).map(need)
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub auth_file: Option<PathBuf>,
    /// For all pulls together.
    pub pull_timeout: Duration,
    /// For how long one that fails is tried again.
    pub timeout: Duration,
    /// Without it, an image that cannot be had is a warning.
    pub preflight: bool,
}

pub struct Puller<'a> {
    pub runtime: &'a Runtime,
    pub kubelet: &'a Kubelet,
    pub options: Options,
    pub run: &'a Run,
}

impl Puller<'_> {
    /// Pulls what is needed, and returns the deadline moved by the time that took.
    pub async fn provide(&self, mut needs: Vec<Need>, deadline: Deadline) -> Result<Deadline, Failure> {
        needs.sort_by(|one, other| {
            (&one.image, other.is_always_pulled).cmp(&(&other.image, one.is_always_pulled))
        });
        needs.dedup_by(|later, first| later.image == first.image);
        let mut pulls = Vec::new();
        for need in &needs {
            let is_absent = self.is_absent(&need.image, deadline).await?;
            if is_absent || need.is_always_pulled {
                pulls.push((need.image.as_str(), is_absent));
            }
        }

        let (began, limit) = (Instant::now(), Deadline::after(self.options.pull_timeout));
        for (image, is_absent) in pulls {
            let need = format!("The image {image} {}", why(is_absent));
            if self.run.check_mode() {
                self.run.warn(format!("{need}, so it has to be pulled before anything stops."));
            } else if let Err(problem) = self.pull(image, limit).await {
                if self.options.preflight {
                    let msg = format!(
                        "{need}, {problem}. Nothing was stopped; check the image's name, the registry and auth_file, \
                         or set preflight to false."
                    );
                    return Err(Failure::new(Cause::ImageUnavailable, msg));
                }
                self.run.warn(format!("{need}, {problem}. It is left to the kubelet."));
                continue;
            }
            if is_absent {
                self.run.mark_changed();
            }
        }
        Ok(deadline.extended_by(began.elapsed()))
    }

    pub async fn is_absent(&self, image: &str, deadline: Deadline) -> Result<bool, Failure> {
        let ask = async || match self.runtime.image_id(image).await {
            // The pull will say what is wrong with the name.
            Err(RuntimeError::Failed { .. }) => Ok(None),
            answer => answer,
        };
        Ok(retry::ask_runtime(deadline, self.run, ask).await?.is_none())
    }

    /// A pull that is under way has until `limit`; one that fails is tried again for `timeout`.
    async fn pull(&self, image: &str, limit: Deadline) -> Result<(), String> {
        let mut keyring = Keyring::load(self.options.auth_file.as_deref(), self.kubelet)
            .map_err(|error| format!("but {error}"))?;
        let retries =
            limit.within(if self.options.preflight { self.options.timeout } else { Duration::ZERO });
        self.run.progress(image, "pulling");
        keyring.ask_providers(image, self.kubelet, limit).await;
        loop {
            match self.runtime.pull(image, &keyring, limit.remaining()).await {
                Ok(()) => break,
                Err(error) if is_refusal(&error) || retries.remaining() <= RETRY => {
                    let error = task::text::excerpt(&error.to_string(), 400);
                    return Err(format!("and cannot be pulled with {keyring}: {error}"));
                }
                Err(_) => self.run.progress(image, "the pull failed, trying again"),
            }
            retries.sleep(RETRY).await;
        }
        self.run.progress(image, "pulled");
        Ok(())
    }
}

fn is_refusal(error: &RuntimeError) -> bool {
    match error {
        RuntimeError::NotFound(_) => true,
        RuntimeError::Failed { reason, .. } => {
            REFUSALS.iter().any(|words| reason.to_lowercase().contains(words))
        }
        RuntimeError::Unreachable { .. }
        | RuntimeError::PermissionDenied { .. }
        | RuntimeError::Timeout { .. } => false,
    }
}

fn why(is_absent: bool) -> &'static str {
    if is_absent { "is not on this host" } else { "is pulled at every start (imagePullPolicy Always)" }
}
