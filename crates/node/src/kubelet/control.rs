//! Asking the kubelet that runs, and restarting it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::process::Process;
use super::settings::Kubelet;
use crate::systemd::{self, SystemdError};
use crate::unit_file::Service;
use crate::{program, sockets};

/// Only the queueing of the restart is waited for.
const RESTART_TIMEOUT: Duration = Duration::from_secs(30);
/// Loading a program of 100 MB from a busy disk takes seconds.
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum KubeletError {
    #[error("no kubelet is running")]
    NotRunning,
    #[error("the kubelet is not run by a systemd unit")]
    NoUnit,
    #[error("the kubelet's log is neither in the journal nor in a file")]
    NoLog,
    #[error(transparent)]
    Systemd(#[from] SystemdError),
    #[error("the kubelet cannot be signalled: {0}")]
    Signal(nix::Error),
}

impl Kubelet {
    /// Whether it has finished starting. One that waits for its certificate first runs no pods.
    pub fn is_serving(&self) -> bool {
        self.process.as_ref().is_some_and(|process| sockets::is_listening(process.pid))
    }

    /// Such as `v1.34.3`. That of the running program, which an upgrade may have replaced on disk.
    pub async fn version(&self) -> Option<String> {
        let installed = self.program.as_deref()?;
        let file = self.process.as_ref().map_or(installed.to_owned(), |process| process.entry("exe"));
        let name = installed.file_name()?.to_str()?;
        let arguments: &[&str] = if name == "hyperkube" { &["kubelet", "--version"] } else { &["--version"] };
        let printed = program::output_as(file, name, arguments, VERSION_TIMEOUT).await.ok()?;
        printed.trim().strip_prefix("Kubernetes ").map(|version| task::text::excerpt(version, 60))
    }

    /// The version that its unit would start now. `None` for a unit that runs a script.
    pub async fn installed_version(&self) -> Option<String> {
        let service = Service::read(Path::new("/"), self.unit.as_ref()?);
        let program =
            service.command.first().map(PathBuf::from).filter(|program| program.ends_with("kubelet"))?;
        Self { program: Some(program), ..Self::default() }.version().await
    }

    /// Returns at once: a kubelet's unit can stay in start-up for as long as the API is down.
    pub async fn restart_unit(&self) -> Result<(), KubeletError> {
        let unit = self.unit.as_deref().ok_or(KubeletError::NoUnit)?;
        Ok(systemd::restart(unit, false, RESTART_TIMEOUT).await?)
    }

    /// Sends SIGTERM, for a supervisor to start the next one.
    pub fn terminate(&self) -> Result<(), KubeletError> {
        self.signal(Signal::SIGTERM)
    }

    /// One that waits for its certificate ignores SIGTERM.
    pub fn kill(&self) -> Result<(), KubeletError> {
        self.signal(Signal::SIGKILL)
    }

    fn signal(&self, signal: Signal) -> Result<(), KubeletError> {
        // The ID may have passed to another process since it was found.
        let current =
            self.process.as_ref().filter(|process| Process::read(process.pid).as_ref() == Some(process));
        let pid = current.and_then(|process| process.pid.try_into().ok()).ok_or(KubeletError::NotRunning)?;
        kill(Pid::from_raw(pid), signal).map_err(KubeletError::Signal)
    }
}
