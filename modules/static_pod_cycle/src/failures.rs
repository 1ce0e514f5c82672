//! The words for a cycle that failed: its cause, the evidence, and the next thing to try.

use std::path::{Path, PathBuf};

use node::kubelet::{ApiContact, Kubelet, KubeletError, PodEvent, PodEventKind};
use node::logs;
use node::runtime::retry::runtime_unreachable;
use node::runtime::{ContainerStatus, RuntimeError};
use task::{Cause, Failure, Finding, text};

use crate::decide::{Fault, RolledBack, Stuck, Waiting};
use crate::observer::Observer;
use crate::options::Options;
use crate::proof::Unready;
use crate::selection::Target;

const LINES_IN_MESSAGE: usize = 2;
const LINES_IN_FINDING: usize = 8;

/// What the steps of one attempt showed.
#[derive(Default)]
pub struct Evidence {
    pub container_log: Option<ContainerLog>,
    /// How the last probe failed.
    pub probe: Option<Unready>,
    pub quorum: Option<Failure>,
    pub runtime_refusal: Option<RuntimeError>,
    /// What the kubelet has logged about the pod since its file changed.
    pub events: Vec<PodEvent>,
    /// Whether a container or sandbox of the pod was up at the end.
    pub is_live: bool,
}

/// The end of a container's log.
pub struct ContainerLog {
    pub container: String,
    pub exit: Option<ContainerStatus>,
    pub log: Vec<String>,
    pub kept_at: Option<PathBuf>,
}

pub fn quotes_log(fault: Fault) -> bool {
    matches!(fault, Fault::CrashLoop | Fault::TimedOut(Waiting::Crashed | Waiting::Probe))
}

pub fn explain(
    fault: Fault,
    evidence: Evidence,
    target: &Target,
    observer: &Observer,
    options: &Options,
) -> Failure {
    let (name, timeout) = (target.name(), text::duration(options.timeout));
    let why = why_stuck(&observer.log.contact);
    let stuck = |msg: String| kubelet_stuck(msg, &evidence.events);
    match fault {
        Fault::CrashLoop | Fault::TimedOut(Waiting::Crashed) => crash_loop(name, evidence.container_log),
        Fault::Refused(kind) => refused(kind, &evidence.events, name, &observer.files.watched),
        Fault::TimedOut(Waiting::Probe) => probe_failed(name, &timeout, evidence),
        Fault::TimedOut(Waiting::Starting) => Failure::new(
            Cause::ProbeFailed,
            format!(
                "The init containers of {name} had not finished after {timeout}. Read their logs, or raise timeout."
            ),
        ),
        Fault::Stuck(Stuck::RestartForbidden | Stuck::RestartFailed) => stuck(format!(
            "The kubelet will not start {name}{why}, and restart_kubelet is never. Restart the kubelet, or allow that"
        )),
        Fault::Stuck(Stuck::DespiteRestart) => stuck(format!(
            "The kubelet does not start {name}, even after a restart. It may not admit the pod: read its log"
        )),
        Fault::TimedOut(Waiting::KubeletReturn) => stuck(format!(
            "The kubelet would not start {name}, and has not come back from the restart that was to fix that: {}. \
             Run holdfast doctor",
            kubelet_state(&observer.kubelet)
        )),
        Fault::TimedOut(Waiting::Start | Waiting::Settling) => stuck(format!(
            "The kubelet had not started {name} after {timeout}{why}. Read its log, or raise timeout"
        )),
        Fault::TimedOut(Waiting::Kubelet) => Failure::new(
            Cause::KubeletDown,
            format!(
                "Nothing can start {name}: {}. Start the kubelet and run again.",
                kubelet_state(&observer.kubelet)
            ),
        ),
        Fault::TimedOut(Waiting::Stopping) if !evidence.is_live => Failure::new(
            Cause::TimedOut,
            format!(
                "Nothing of {name} runs, but the {timeout} were up before it was done. Raise timeout, or name \
                 fewer pods."
            ),
        ),
        Fault::TimedOut(Waiting::Stopping) => {
            let refusal = evidence.runtime_refusal.map(|error| format!(": {error}")).unwrap_or_default();
            let grace = text::duration(target.running_manifest().grace_period);
            let msg = format!(
                "The containers of {name} had not stopped after {timeout}{refusal}. Their grace period is {grace}; \
                 raise timeout, or look for a process that hangs on I/O."
            );
            Failure::new(Cause::StopTimeout, msg)
        }
        Fault::TimedOut(Waiting::Quorum) => evidence.quorum.unwrap_or_else(|| {
            Failure::new(
                Cause::Quorum,
                format!("etcd did not say within {timeout} whether it can spare {name}. Raise timeout."),
            )
        }),
        Fault::TimedOut(Waiting::Runtime) => {
            let silence = RuntimeError::Timeout { call: "a list", after: options.timeout };
            runtime_unreachable(observer.runtime_error.as_ref().unwrap_or(&silence))
        }
        Fault::Interference | Fault::Step => Failure::new(
            Cause::ManifestChanged,
            format!(
                "Something else changed {} during the cycle, and it was left so. Find out what did, and run again.",
                observer.files.watched.display()
            ),
        ),
    }
}

/// Joins the failure of a cycle with what became of its manifest.
pub fn concluded(failures: Vec<Failure>, rolled_back: RolledBack, kept_backup: Option<&Path>) -> Failure {
    let mut failures = failures.into_iter();
    let mut failure = failures
        .next()
        .unwrap_or_else(|| Failure::new(Cause::Internal, "The cycle failed for no recorded reason."));
    let second = failures.next();
    let reason = second.as_ref().map_or("", |second| second.msg.as_str());
    let kept = kept_backup
        .map(|path| format!(" The old manifest is kept as {}.", path.display()))
        .unwrap_or_default();
    failure.msg += &match rolled_back {
        RolledBack::NotTried if kept.is_empty() => String::new(),
        RolledBack::NotTried => format!(" It was not rolled back.{kept}"),
        RolledBack::Proved => " The old manifest is back, and its pod is ready.".into(),
        RolledBack::Begun => " The old manifest is back; its pod was already failing before.".into(),
        RolledBack::Unproved => format!(" The old manifest is back, but its pod is not. {reason}"),
        RolledBack::Impossible => format!(" The rollback failed too. {reason}{kept}"),
    };
    failure.findings.extend(second.into_iter().flat_map(|second| second.findings));
    failure
}

/// Adds what this host shows to a failure whose root cause may lie outside the pod.
pub async fn diagnosed(failure: Failure, options: &Options) -> Failure {
    use Cause::{CrashLoop, KubeletDown, KubeletStuck, ProbeFailed, RuntimeUnreachable};
    match failure.cause {
        CrashLoop | ProbeFailed | KubeletDown | KubeletStuck | RuntimeUnreachable => {
            diagnosis::explain(failure, &options.overrides()).await
        }
        _ => failure,
    }
}

/// A clause for after "will not start POD".
pub fn why_stuck(contact: &ApiContact) -> &'static str {
    match contact {
        ApiContact::Never { .. } => " (it has not reached the API since it started)",
        ApiContact::Reached | ApiContact::Unknown => "",
    }
}

pub fn kubelet_not_restarted(name: &str, why: &str, error: &KubeletError) -> Failure {
    let msg = format!(
        "The kubelet will not start {name}{why}, and cannot be restarted: {error}. Restart it by hand, or set \
         restart_kubelet to signal if a supervisor other than systemd runs it."
    );
    Failure::new(Cause::KubeletStuck, msg)
}

pub fn kubelet_without_certificate(name: &str) -> Failure {
    let msg = format!(
        "The kubelet does not start {name}, and was not restarted: its client certificate is gone or has \
         expired, so it might not come back. Read its log, and renew the certificate."
    );
    Failure::new(Cause::KubeletStuck, msg)
}

fn kubelet_state(kubelet: &Kubelet) -> &'static str {
    match kubelet.process {
        Some(_) => "the kubelet has not finished starting, as when it waits for its client certificate",
        None => "no kubelet is running",
    }
}

fn kubelet_stuck(sentences: String, events: &[PodEvent]) -> Failure {
    let is_complaint = |event: &&PodEvent| {
        event.kind != PodEventKind::MirrorPodCall && !event.reason.contains("CrashLoopBackOff")
    };
    let quote = events
        .iter()
        .rfind(is_complaint)
        .map(|event| format!(" Its last word on the pod: {}.", event.reason));
    Failure::new(Cause::KubeletStuck, format!("{sentences}.{}", quote.unwrap_or_default()))
}

fn refused(kind: PodEventKind, events: &[PodEvent], name: &str, file: &Path) -> Failure {
    let (cause, refusal, remedy) = match kind {
        PodEventKind::InvalidManifest => {
            (Cause::ManifestInvalid, format!("rejects {}", file.display()), "Correct the manifest")
        }
        PodEventKind::NotAdmitted => {
            (Cause::PodRejected, format!("does not admit {name}"), "Ask for what this node has and allows")
        }
        PodEventKind::MountFailed => (
            Cause::VolumeUnavailable,
            format!("cannot mount a volume of {name}"),
            "Create it, or correct the volume",
        ),
        PodEventKind::SandboxFailed | PodEventKind::NetworkNotReady => (
            Cause::ContainerNotCreated,
            format!("cannot create the sandbox of {name}"),
            "Correct the pod's settings, or bring the node's network up",
        ),
        _ => (
            Cause::ContainerNotCreated,
            format!("cannot create a container of {name}"),
            "Correct what that names",
        ),
    };
    let reason = events.iter().rfind(|event| event.kind == kind).map_or("see its log", |event| &event.reason);
    Failure::new(cause, format!("The kubelet {refusal}: {}. {remedy}.", reason.trim_end_matches('.')))
}

fn crash_loop(name: &str, container_log: Option<ContainerLog>) -> Failure {
    let Some(container_log) = container_log else {
        return Failure::new(
            Cause::CrashLoop,
            format!("A container of {name} keeps exiting, and its log is gone. Run holdfast doctor."),
        );
    };
    let exit = container_log.exit.as_ref().map(|status| {
        let detail = match (status.reason.as_str(), status.message.as_str()) {
            ("" | "Error" | "Completed", "") => String::new(),
            (reason, "") => format!(" ({reason})"),
            (_, message) => format!(" ({})", text::excerpt(message, 300)),
        };
        format!(" with code {}{detail}", status.exit_code)
    });
    let summary = format!(
        "The container {} of {name} keeps exiting{}",
        container_log.container,
        exit.unwrap_or_default()
    );
    quoting(Cause::CrashLoop, summary, Some(container_log))
}

fn probe_failed(name: &str, timeout: &str, evidence: Evidence) -> Failure {
    let Some(Unready { problem, .. }) = evidence.probe else {
        let msg = format!(
            "{name} had not passed its probes for all of stable_for when the {timeout} were up. Raise timeout."
        );
        return Failure::new(Cause::ProbeFailed, msg);
    };
    quoting(
        Cause::ProbeFailed,
        format!("{name} runs, but was not ready after {timeout}: {problem}"),
        evidence.container_log,
    )
}

fn quoting(cause: Cause, summary: String, container_log: Option<ContainerLog>) -> Failure {
    let (log, kept_at) =
        container_log.map(|container_log| (container_log.log, container_log.kept_at)).unwrap_or_default();
    let quoted = match logs::key_lines(&log, LINES_IN_MESSAGE) {
        lines if lines.is_empty() => "Its log is empty.".to_owned(),
        lines => format!("Its log says: \"{}\".", lines.join("\", \"")),
    };
    let remedy = match kept_at {
        Some(path) => format!("Fix what the log names; its end is kept in {}.", path.display()),
        None => "Fix what the log names.".into(),
    };
    let finding = Finding::new(cause.code(), format!("{summary}."), remedy)
        .with_evidence(logs::key_lines(&log, LINES_IN_FINDING));
    Failure { cause, msg: format!("{summary}. {quoted}"), findings: vec![finding] }
}
