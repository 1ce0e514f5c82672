//! Exit codes: what kind of thing went wrong, for scripts.

use std::io::Write;
use std::process::ExitCode;

use task::{Cause, Failure, Report, text};

pub const HELP: &str = "\
Exit codes:
  0    success
  1    what was waited for did not come, or the change failed
  2    bad input: an option, the kubeconfig, a pod's or node's name, or a manifest
  3    the API cannot be reached, or is unhealthy
  4    the API refused the credentials, or there are none
  5    a safety check refused to stop a pod, to renew or to drain
  70   a fault in Holdfast, or a hung host
  130  interrupted";

pub const INTERNAL: u8 = 70;
const REFUSED: u8 = 5;

/// Shows the error, if there is one.
pub fn exit_code(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        // The exit code tells it even where nobody reads the output any more.
        let _ = writeln!(std::io::stderr(), "holdfast: {}", text::excerpt(&format!("{error:#}"), usize::MAX));
        error.downcast_ref::<Failure>().map_or(ExitCode::FAILURE, |failure| code(Some(failure.cause)))
    })
}

pub fn of_report(report: &Report) -> ExitCode {
    match report.cause {
        // After a change it is the kubelet's word, and no refusal.
        Some(Cause::VolumeUnavailable) if !report.changed => REFUSED.into(),
        Some(
            Cause::BudgetBlocks
            | Cause::BudgetsOverlap
            | Cause::UnmanagedPod
            | Cause::LocalData
            | Cause::DaemonsetPod
            | Cause::ReplacementUnschedulable,
        ) if !report.changed => REFUSED.into(),
        cause => code(cause),
    }
}

pub fn code(cause: Option<Cause>) -> ExitCode {
    use Cause::*;
    ExitCode::from(match cause {
        None => 0,
        Some(InvalidOptions | Kubeconfig | PodNotFound | ManifestInvalid | EtcdNotFound | NodeNotFound) => 2,
        Some(Proxy) => 3,
        Some(outage) if cluster::is_outage(outage) => 3,
        Some(Credentials | Unauthorized | Forbidden) => 4,
        Some(ManifestShadowed | ImageUnavailable | Quorum | Locked) => REFUSED,
        Some(
            AuthorityExpired | AuthorityKeyMissing | KeyMismatch | ForeignCertificate | ClockWrong | NoSpace,
        ) => REFUSED,
        Some(Internal | Stalled) => INTERNAL,
        Some(Interrupted) => 130,
        Some(_) => 1,
    })
}
