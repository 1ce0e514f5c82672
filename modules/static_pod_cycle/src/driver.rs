//! Carries out the steps that a procedure decides on, and keeps what they showed.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::join_all;
use node::logs;
use node::runtime::retry;
use node::runtime::{self, short_id};
use task::atomic::WriteError;
use task::{Deadline, Failure, text};

use crate::context::Context;
use crate::decide::{
    Answer, Contact, Container, Ending, Fault, Observation, Pod, Procedure, Step, Time, Waiting,
};
use crate::downtime;
use crate::failures::{self, ContainerLog, Evidence};
use crate::journal::Backup;
use crate::observer::Observer;
use crate::options::KubeletRestart;
use crate::proof::Prover;
use crate::quorum::QuorumGuard;
use crate::selection::Target;

/// A look costs the runtime a few milliseconds, and each pause adds to the time that a pod seems down.
const POLL: Duration = Duration::from_millis(100);
/// A probe may start a process in the container, and a quorum check asks every member.
const SLOW_POLL: Duration = Duration::from_millis(200);

pub struct Driver<'a> {
    context: &'a Context<'a>,
    target: &'a Target,
    observer: Observer<'a>,
    /// The manifest to go back to.
    previous: Option<(Backup, Vec<u8>)>,
    quorum: QuorumGuard<'a>,
    prover: Prover<'a>,
    evidence: Evidence,
    failures: Vec<Failure>,
    changed: bool,
    down_since: Option<Time>,
    up_since: Option<Time>,
}

pub struct Report {
    pub changed: bool,
    pub last_seen: Observation,
    pub images: Vec<String>,
    pub down: Option<Duration>,
    /// Why the cycle failed, then why its rollback did.
    pub failures: Vec<Failure>,
    /// The saved manifest, while another is in its place.
    pub kept_backup: Option<PathBuf>,
    pub awaits_peers: bool,
}

impl<'a> Driver<'a> {
    pub fn new(
        context: &'a Context<'a>,
        target: &'a Target,
        observer: Observer<'a>,
        quorum: QuorumGuard<'a>,
        prover: Prover<'a>,
        previous: Option<(Backup, Vec<u8>)>,
    ) -> Self {
        Self {
            context,
            target,
            observer,
            previous,
            quorum,
            prover,
            evidence: Evidence::default(),
            failures: Vec::new(),
            changed: false,
            down_since: None,
            up_since: None,
        }
    }

    pub async fn drive(self, procedure: impl Procedure, first: Observation) -> (Ending, Report) {
        let (context, manifest, unready_since) =
            (self.context, self.target.running_manifest(), Cell::new(None));
        let old = self.observer.listed(&first.running_ids());
        let watch = async {
            downtime::watch(context, &manifest, &old, &unready_since).await;
            std::future::pending().await
        };
        tokio::select! {
            outcome = self.follow(procedure, first, &unready_since) => outcome,
            never = watch => never,
        }
    }

    async fn follow(
        mut self,
        mut procedure: impl Procedure,
        first: Observation,
        unready_since: &Cell<Option<Time>>,
    ) -> (Ending, Report) {
        let clock = self.context.clock;
        let (mut seen, mut last_decision) = (first.clone(), String::new());
        if first.pods().iter().any(|pod| pod.is_live() && pod.read_at < first.changed()) {
            // The kubelet may have rejected the file, and not yet have stopped the pod.
            self.observer.read_log().await;
            seen = self
                .observer
                .observe(clock.deadline(procedure.deadline()).extended_by(retry::LAST_LOOK))
                .await;
        }
        let ending = loop {
            procedure.note(&seen);
            let step = procedure.next_step(&seen);
            // A wait repeats itself ten times a second.
            let decision = format!("{seen}; so {step}");
            if decision != last_decision {
                log::debug!("{}: {decision}", self.target.name());
                last_decision = decision;
            }
            let deadline = clock.deadline(procedure.deadline());
            let answer = match step {
                Step::End(ending) => break ending,
                _ => self.perform(&step, &seen, deadline).await,
            };
            procedure.took(&step, answer, &seen, clock.now());
            if !matches!(step, Step::Conclude | Step::GiveUp(_) | Step::SaveJournal(_)) {
                seen = self.observer.observe(deadline.extended_by(retry::LAST_LOOK)).await;
            }
            let has_ended = |old: &Container| !seen.containers().any(|it| it.id == old.id && it.is_running());
            if seen.pods.is_some() && first.containers().filter(|old| old.is_running()).any(has_ended) {
                self.down_since.get_or_insert(unready_since.get().unwrap_or(seen.now));
            }
        };
        self.quorum.end().await;
        let awaits_peers = self.prover.conclude();
        if ending == Ending::Success && self.context.options.wait && !awaits_peers {
            self.say(if seen.anything_runs() { "ready" } else { "stopped" });
        }
        (ending, self.report(seen, awaits_peers))
    }

    fn report(self, last_seen: Observation, awaits_peers: bool) -> Report {
        let document = self.observer.document(&last_seen);
        let is_replaced = |(backup, _): &&(Backup, Vec<u8>)| {
            last_seen.manifest.as_ref().is_some_and(|file| file.digest != backup.file)
                && self.observer.files.backup(backup).exists()
        };
        Report {
            changed: self.changed,
            images: document.manifest.images().into_iter().map(String::from).collect(),
            down: self.up_since.zip(self.down_since).and_then(|(up, down)| up.checked_sub(down)),
            kept_backup: self
                .previous
                .as_ref()
                .filter(is_replaced)
                .map(|(backup, _)| self.observer.files.backup(backup)),
            awaits_peers,
            failures: self.failures,
            last_seen,
        }
    }

    async fn perform(&mut self, step: &Step, seen: &Observation, deadline: Deadline) -> Answer {
        if step.is_change()
            || matches!(step, Step::Wait(Waiting::Start | Waiting::Stopping | Waiting::Settling))
        {
            self.observer.consider_hurry().await;
        }
        let answer = match step {
            Step::BackUp | Step::OpenChange(_) | Step::Place | Step::Restore | Step::Park => {
                match self.write(step) {
                    Ok(()) => Answer::Yes,
                    Err(error) => return self.refuse(Failure::from(error)),
                }
            }
            Step::SaveJournal(journal) => {
                self.observer
                    .files
                    .write_journal(journal)
                    .unwrap_or_else(|error| self.warn_unwritten(&error));
                Answer::Yes
            }
            Step::CheckQuorum => self.check_quorum(deadline).await,
            Step::Stop(..) | Step::StopAndRemove(..) | Step::StopSandboxes(_) => {
                // The runtime goes on with a stop that is no longer waited for.
                self.mark_changed();
                let answer = deadline.bound(self.end_containers(step, seen)).await.unwrap_or(Answer::No);
                deadline.sleep(if answer == Answer::Yes { Duration::ZERO } else { SLOW_POLL }).await;
                answer
            }
            Step::RestartKubelet => self.restart_kubelet(seen).await,
            Step::Probe(ids) => self.probe(ids, seen, deadline).await,
            Step::Diagnose => self.diagnose().await,
            Step::Wait(waiting) => {
                self.wait(*waiting, deadline).await;
                Answer::Yes
            }
            Step::GiveUp(fault) => {
                self.give_up(*fault, seen).await;
                Answer::Yes
            }
            Step::Conclude | Step::End(_) => Answer::Yes,
        };
        if step.is_change() && answer == Answer::Yes {
            self.mark_changed();
        }
        answer
    }

    fn write(&self, step: &Step) -> Result<(), WriteError> {
        let (files, target) = (&self.observer.files, self.target);
        match (step, &self.previous, &target.current) {
            (Step::BackUp, Some((backup, _)), Some(current)) => files.back_up(current, backup),
            (Step::OpenChange(journal), ..) => files.write_journal(journal),
            (Step::Place, _, current) => files
                .place(&target.wanted.bytes, current.as_ref())
                .inspect(|()| self.say("new manifest in place")),
            (Step::Restore, Some((backup, bytes)), _) => files
                .restore(backup, bytes, &target.wanted.bytes)
                .inspect(|()| self.say("old manifest put back")),
            (Step::Park, ..) => files.park().inspect(|()| self.say("manifest parked")),
            _ => unreachable!("{step:?} writes no file, or has no manifest to write"),
        }
    }

    async fn check_quorum(&mut self, deadline: Deadline) -> Answer {
        match deadline.bound(self.quorum.take()).await {
            Some(Ok(())) => return Answer::Yes,
            Some(Err(refusal)) if self.quorum.is_hopeless() => return self.refuse(refusal),
            Some(Err(refusal)) => self.evidence.quorum = Some(refusal),
            None => {}
        }
        deadline.sleep(SLOW_POLL).await;
        Answer::No
    }

    async fn end_containers(&mut self, step: &Step, seen: &Observation) -> Answer {
        let runtime = &self.context.runtime;
        let outcomes = match step {
            Step::Stop(ids, grace) => {
                self.say(format!(
                    "{} {} through the runtime",
                    if grace.is_zero() { "ending" } else { "stopping" },
                    short_ids(ids)
                ));
                join_all(ids.iter().map(|id| self.stop(id, *grace))).await
            }
            Step::StopSandboxes(ids) => {
                self.say(format!("stopping the sandbox {}", short_ids(ids)));
                join_all(ids.iter().map(|id| runtime.stop_sandbox(id))).await
            }
            Step::StopAndRemove(ids, grace) => self.stop_and_remove(ids, *grace, seen).await,
            _ => Vec::new(),
        };
        self.evidence.runtime_refusal = outcomes.into_iter().find_map(Result::err);
        if self.evidence.runtime_refusal.is_none() { Answer::Yes } else { Answer::No }
    }

    async fn stop(&self, id: &str, grace: Duration) -> runtime::Result<()> {
        let runtime = &self.context.runtime;
        let hurried = async {
            self.observer.hurry.clone().unwrap_or_default().drained(id).await;
            self.say(format!("ending {}, which has closed its listener", short_id(id)));
            runtime.stop(id, Duration::ZERO).await
        };
        tokio::select! {
            outcome = runtime.stop(id, grace) => outcome,
            outcome = hurried => outcome,
        }
    }

    async fn stop_and_remove(
        &mut self,
        ids: &[String],
        grace: Duration,
        seen: &Observation,
    ) -> Vec<runtime::Result<()>> {
        let mut containers: Vec<_> =
            seen.containers().filter(|container| ids.contains(&container.id)).collect();
        containers.sort_by_key(|container| container.created);
        let verb = if containers.iter().any(|container| container.is_running()) {
            "stopping"
        } else {
            "clearing away"
        };
        self.say(format!("{verb} {}", short_ids(ids)));
        let stop_and_remove = async |container: &&Container| {
            self.stop(&container.id, grace).await?;
            let container_log = self.container_log(container).await;
            self.context.runtime.remove(&container.id).await.map(|()| container_log)
        };
        let outcomes = join_all(containers.iter().map(stop_and_remove)).await;
        let mut keep = |container_log: ContainerLog| {
            // One whose start was cut short must not displace the words of the one before.
            if !container_log.log.is_empty()
                && let Err(error) = self.observer.files.keep_log(&container_log.container, &container_log.log)
            {
                self.warn_unwritten(&error);
            }
            if container_log.exit.is_some() {
                self.evidence.container_log = Some(container_log);
            }
        };
        outcomes.into_iter().map(|outcome| outcome.map(&mut keep)).collect()
    }

    async fn container_log(&self, container: &Container) -> ContainerLog {
        let log = self.context.runtime.log_tail(&container.id, logs::TAIL_LINES).await.unwrap_or_default();
        let status = self.observer.containers.get(&container.id).map(|(_, status)| status);
        let exit = status.filter(|_| container.has_exited()).cloned();
        ContainerLog { container: container.name.clone(), exit, log, kept_at: None }
    }

    async fn restart_kubelet(&mut self, seen: &Observation) -> Answer {
        let (kubelet, name) = (&self.observer.kubelet, self.target.name());
        // This kubelet can still start the old manifest. The next might not get as far.
        let can_go_back = self.previous.is_some() && self.failures.is_empty();
        if can_go_back
            && !seen.anything_runs()
            && seen.contact() != Contact::Never
            && kubelet.credentials().problem().is_some()
        {
            return self.refuse(failures::kubelet_without_certificate(name));
        }
        let (outcome, how) = match self.context.options.restart_kubelet {
            KubeletRestart::Signal => (kubelet.terminate(), "sent SIGTERM"),
            _ => (kubelet.restart_unit().await, "restarted"),
        };
        let why = failures::why_stuck(&self.observer.log.contact);
        if let Err(error) = outcome {
            return self.refuse(failures::kubelet_not_restarted(name, why, &error));
        }
        self.context.run.warn(format!("The kubelet would not start {name}{why}, so it was {how}."));
        self.say(format!("the kubelet was {how}"));
        Answer::Yes
    }

    async fn probe(&mut self, ids: &[String], seen: &Observation, deadline: Deadline) -> Answer {
        let (manifest, containers) = (&self.observer.document(seen).manifest, self.observer.listed(ids));
        let probe = self.prover.prove(manifest, &containers, Some(&self.quorum));
        let Some(outcome) = deadline.bound(probe).await else { return self.failed_probe() };
        self.evidence.probe = outcome.err();
        let passed = self.evidence.probe.is_none();
        self.up_since = passed.then(|| self.up_since.unwrap_or(self.context.clock.now()));
        self.say(format!(
            "{} {}",
            short_ids(ids),
            if passed { "passing its probes" } else { "running, not ready yet" }
        ));
        if !passed || !self.context.options.stable_for.is_zero() {
            deadline.sleep(SLOW_POLL).await;
        }
        if passed { Answer::Yes } else { self.failed_probe() }
    }

    fn failed_probe(&self) -> Answer {
        let is_as_before = self.evidence.probe.as_ref().is_some_and(|unready| unready.is_as_before);
        if is_as_before && self.context.options.rollback != Some(true) {
            Answer::AsBefore
        } else {
            Answer::No
        }
    }

    async fn diagnose(&mut self) -> Answer {
        let overrides = self.context.options.overrides();
        let Some(finding) = diagnosis::outside_cause(self.target.name(), &overrides).await else {
            return Answer::No;
        };
        self.say(format!("crashing for an outside reason, waiting on: {}", finding.summary));
        Answer::Yes
    }

    async fn wait(&mut self, waiting: Waiting, deadline: Deadline) {
        self.up_since = None;
        self.say(match waiting {
            Waiting::Runtime => "waiting for the container runtime",
            Waiting::Kubelet | Waiting::KubeletReturn => "waiting for the kubelet to come up",
            Waiting::Quorum => "waiting for etcd",
            Waiting::Settling => "waiting for the kubelet to act on the changed manifest",
            Waiting::Stopping => "waiting for the containers to stop",
            Waiting::Start => "waiting for the kubelet to start it",
            Waiting::Starting | Waiting::Probe => "starting",
            Waiting::Crashed => "exited, waiting for the next try",
        });
        if matches!(waiting, Waiting::Start | Waiting::Stopping | Waiting::Settling | Waiting::Crashed) {
            deadline.bound(self.observer.read_log()).await;
        }
        deadline.sleep(POLL).await;
    }

    async fn give_up(&mut self, fault: Fault, seen: &Observation) {
        let limit = Deadline::after(retry::LAST_LOOK);
        let unready = self.evidence.probe.as_ref().map(|unready| &unready.container_id);
        let suspect = match fault {
            Fault::TimedOut(Waiting::Probe) => {
                seen.containers().find(|container| Some(&container.id) == unready)
            }
            _ => seen
                .pods()
                .iter()
                .flat_map(Pod::in_ready_sandbox)
                .filter(|it| it.has_exited())
                .max_by_key(|it| it.created),
        };
        if let Some(container) = suspect
            && let Some(container_log) = limit.bound(self.container_log(container)).await
        {
            self.evidence.container_log = Some(container_log);
        }
        if let Some(container_log) =
            self.evidence.container_log.as_mut().filter(|_| failures::quotes_log(fault))
        {
            container_log.kept_at = self
                .observer
                .files
                .keep_log(&format!("{}.failed", container_log.container), &container_log.log)
                .ok();
        }
        self.evidence.events =
            seen.events().iter().filter(|event| event.at > seen.changed()).cloned().collect();
        self.evidence.is_live = seen.pods().iter().any(Pod::is_live);
        let evidence = std::mem::take(&mut self.evidence);
        self.failures.push(failures::explain(
            fault,
            evidence,
            self.target,
            &self.observer,
            self.context.options,
        ));
        self.up_since = None;
    }

    fn refuse(&mut self, failure: Failure) -> Answer {
        self.failures.push(failure);
        Answer::Error
    }

    fn mark_changed(&mut self) {
        self.changed = true;
        self.context.run.mark_changed();
    }

    fn warn_unwritten(&self, error: &WriteError) {
        self.context.run.warn(format!("Holdfast {error}, and went on without it."));
    }

    fn say(&self, state: impl AsRef<str>) {
        self.context.run.progress(self.target.name(), state);
    }
}

fn short_ids(ids: &[String]) -> String {
    text::listing(ids.iter().map(|id| short_id(id)))
}
