//! One pod's part of a run: what is planned for it, and what is reported of it.

use std::time::Duration;

use node::manifest::{self, Directory, Manifest, ManifestFile};
use node::runtime::retry;
use task::{Deadline, Failure, Run, text};

use crate::context::Context;
use crate::decide::{
    Cycle, Ending, Observation, Plan, Request, Revision, RolledBack, Rules, Shutdown, Stored, Time,
    wanted_pod,
};
use crate::diff::Diff;
use crate::driver::Driver;
use crate::failures;
use crate::files::PodFiles;
use crate::fingerprint::{Digest, Fingerprint};
use crate::journal::Journal;
use crate::observer::Observer;
use crate::options::{Goal, KubeletRestart};
use crate::proof::Prover;
use crate::quorum::QuorumGuard;
use crate::results::{PodResult, Results};
use crate::selection::{Document, Target};

/// A container that lived longer than this did not die of its start.
const LONGEST_TRIAL: Duration = Duration::from_secs(60);

pub struct Job<'a> {
    pub target: &'a Target,
    pub files: PodFiles,
    directory: Directory,
    journal: Journal,
    /// The backup that the journal's unfinished change names.
    pub saved: Option<ManifestFile>,
    was_brought_back: bool,
}

impl<'a> Job<'a> {
    pub fn new(
        target: &'a Target,
        directory: &Directory,
        was_brought_back: bool,
        run: &Run,
    ) -> Result<Self, Failure> {
        let files = PodFiles::new(directory, &target.file_name);
        let journal = files.read_journal(run)?;
        let saved = journal.change.as_ref().map(|change| manifest::read_file(&files.backup(&change.from)));
        Ok(Self { target, files, directory: directory.clone(), journal, saved, was_brought_back })
    }

    pub async fn look(&self, context: &Context<'_>, deadline: Deadline) -> Result<Observation, Failure> {
        first_look(&mut self.observer(context), context, deadline).await
    }

    /// The guard of etcd's quorum. With `now`, its leave is waited for here if this pod is a running member.
    pub async fn quorum_guard<'h>(
        &self,
        context: &'h Context<'h>,
        now: bool,
        deadline: Deadline,
    ) -> Result<QuorumGuard<'h>, Failure> {
        let mut quorum = QuorumGuard::new(self.target.running_manifest(), context);
        if now
            && self.rules(context).guards_quorum
            && first_look(&mut self.observer(context), context, deadline).await?.anything_runs()
        {
            quorum.wait(deadline).await?;
        }
        Ok(quorum)
    }

    /// All that `started` does when it is not to wait and has no new manifest.
    pub fn put_in_place(self, run: &Run, results: &mut Results) -> Result<(), Failure> {
        let changed = self.tidy(run)? | self.unpark(run, results)? | self.was_brought_back;
        results.pods.push(PodResult { changed, ..self.result() });
        Ok(())
    }

    pub async fn carry_out<'h>(
        &self,
        context: &'h Context<'h>,
        quorum: QuorumGuard<'h>,
        deadline: Deadline,
        results: &mut Results,
    ) -> Result<(), Failure> {
        let (options, run) = (context.options, context.run);
        let starts = matches!(options.goal, Goal::Started | Goal::Restarted);
        let mut changed = self.tidy(run)? | self.was_brought_back;
        let mut observer = self.observer(context);
        let mut seen = first_look(&mut observer, context, deadline).await?;
        let old_containers = seen.running_ids();
        if starts && !self.target.is_replaced() && self.unpark(run, results)? {
            changed = true;
            seen.manifest = self.files.manifest_state();
        }
        let mut result = PodResult { changed, old_containers, ..self.result() };
        if run.check_mode() {
            let outcome = self.predict(context, &seen, deadline, &mut result, results).await;
            results.pods.push(result);
            return outcome;
        }

        let end = context.clock.now() + deadline.remaining();
        let earlier = self.saved.iter().chain(&self.target.current).find_map(ManifestFile::as_run);
        let mut prover = Prover::new(context).replacing(earlier);
        let (ending, report) = if starts {
            let plan = self.plan(context, &observer, &mut prover, &seen, deadline).await;
            let previous = plan.previous.as_ref().map(|previous| {
                let file = if previous.is_saved { &self.saved } else { &self.target.current };
                (previous.backup.clone(), file.as_ref().map(|file| file.bytes.clone()).unwrap_or_default())
            });
            let cycle = Cycle::new(plan, self.journal.clone(), &seen, end);
            Driver::new(context, self.target, observer, quorum, prover, previous).drive(cycle, seen).await
        } else {
            Driver::new(context, self.target, observer, quorum, prover, None)
                .drive(self.shutdown(context, &seen, end), seen)
                .await
        };

        result.changed |= report.changed;
        result.images = report.images;
        result.awaits_peers = report.awaits_peers;
        result.backup = report.kept_backup.as_ref().map(|path| path.display().to_string());
        result.new_containers = report.last_seen.running_ids();
        result.seconds_down = report.down.map(text::rounded_seconds);
        results.pods.push(result);
        if report.changed {
            let after = task::file::read_bytes(&self.files.watched, manifest::MAX_BYTES).unwrap_or_default();
            self.record_diff(&after, run, results);
        }
        match ending {
            Ending::Success => Ok(()),
            Ending::Failure(rolled_back) => {
                results.rolled_back =
                    matches!(rolled_back, RolledBack::Proved | RolledBack::Begun | RolledBack::Unproved);
                Err(failures::concluded(report.failures, rolled_back, report.kept_backup.as_deref()))
            }
        }
    }

    /// Looks again at a pod that this run has already dealt with, and waits for it if it has changed since.
    /// Returns whether it had.
    pub async fn recheck(
        &self,
        context: &Context<'_>,
        deadline: Deadline,
        result: &mut PodResult,
    ) -> Result<bool, Failure> {
        let (mut observer, mut rules) = (self.observer(context), self.rules(context));
        let seen = first_look(&mut observer, context, deadline).await?;
        let (manifest, name) = (&self.target.wanted.manifest, self.target.name());
        let starts = matches!(context.options.goal, Goal::Started | Goal::Restarted);
        let is_as_left = if starts {
            let (mut prover, containers) = (Prover::new(context), observer.listed(&result.new_containers));
            let proof =
                deadline.extended_by(retry::LAST_LOOK).bound(prover.prove(manifest, &containers, None));
            seen.running_ids() == result.new_containers && proof.await.is_some_and(|proof| proof.is_ok())
        } else {
            !seen.anything_runs()
        };
        if is_as_left {
            return Ok(false);
        }

        let relapse = if starts { "failed" } else { "started again" };
        context
            .run
            .warn(format!("{name} {relapse} while other pods were handled, and was waited for once more."));
        // A pod that dies after a while has to outlive the one that did.
        let lives = result.new_containers.iter().filter_map(|id| observer.lifetime(id));
        rules.stable_for += lives.max().unwrap_or_default().min(LONGEST_TRIAL);
        let end = context.clock.now() + deadline.remaining();
        let quorum = QuorumGuard::new(self.target.running_manifest(), context);
        let driver = Driver::new(context, self.target, observer, quorum, Prover::new(context), None);
        let (ending, report) = if starts {
            let plan = Plan::keep(revision(&self.target.wanted.bytes, manifest), rules);
            driver.drive(Cycle::new(plan, self.files.read_journal(context.run)?, &seen, end), seen).await
        } else {
            driver.drive(self.shutdown(context, &seen, end), seen).await
        };
        result.changed |= report.changed;
        result.new_containers = report.last_seen.running_ids();
        match ending {
            Ending::Success => Ok(true),
            Ending::Failure(rolled_back) => Err(failures::concluded(report.failures, rolled_back, None)),
        }
    }

    fn shutdown(&self, context: &Context<'_>, seen: &Observation, end: Time) -> Shutdown {
        let (grace, parks) =
            (self.target.wanted.manifest.grace_period, context.options.goal == Goal::Stopped);
        Shutdown::new(self.rules(context), grace, parks, seen.now, end)
    }

    async fn predict(
        &self,
        context: &Context<'_>,
        seen: &Observation,
        deadline: Deadline,
        result: &mut PodResult,
        results: &mut Results,
    ) -> Result<(), Failure> {
        let (goal, wait) = (context.options.goal, context.options.wait);
        let changes = match goal {
            Goal::Restarted => true,
            Goal::Started => self.target.is_replaced() || wait && self.running_alone(seen).is_none(),
            Goal::Stopped | Goal::Interrupted => {
                !self.target.is_parked || wait && seen.pods().iter().any(|pod| pod.is_live())
            }
        };
        if changes && self.rules(context).guards_quorum && seen.anything_runs() {
            QuorumGuard::new(self.target.running_manifest(), context).wait(deadline).await?;
        }
        result.changed |= changes;
        if !changes {
            result.new_containers = result.old_containers.clone();
            return Ok(());
        }
        context.run.mark_changed();
        self.record_diff(
            if goal == Goal::Stopped { b"" } else { &self.target.wanted.bytes },
            context.run,
            results,
        );
        if seen.kubelet.is_none() && goal != Goal::Stopped {
            context.run.warn("No kubelet is running pods, so a real run would wait for one.");
        }

        Ok(())
    }

    async fn plan(
        &self,
        context: &Context<'_>,
        observer: &Observer<'_>,
        prover: &mut Prover<'_>,
        seen: &Observation,
        deadline: Deadline,
    ) -> Plan {
        let matters = self.target.is_replaced() || self.journal.change.is_some();
        let is_healthy = match self.running_alone(seen).filter(|_| matters) {
            Some(ids) => {
                let (manifest, containers) = (self.target.running_manifest(), observer.listed(&ids));
                deadline.bound(prover.baseline(&manifest, &containers)).await.unwrap_or(false)
            }
            None => false,
        };
        let request = Request {
            now: seen.now,
            wanted: revision(&self.target.wanted.bytes, &self.target.wanted.manifest),
            brings_manifest: context.options.source.is_some(),
            current: self.target.current.as_ref().map(stored),
            is_parked: self.target.is_parked && self.target.is_replaced(),
            is_healthy,
            restart: context.options.goal == Goal::Restarted,
            rollback: context.options.rollback,
            rules: self.rules(context),
        };
        Plan::new(request, &self.journal, self.saved.as_ref().map(stored))
    }

    fn rules(&self, context: &Context<'_>) -> Rules {
        let options = context.options;
        Rules {
            timeout: options.timeout,
            stable_for: options.stable_for,
            rescan: context.kubelet.file_check_frequency,
            grace_period: options.grace_period,
            wait: options.wait,
            may_restart_kubelet: options.restart_kubelet != KubeletRestart::Never,
            guards_quorum: self.target.running_manifest().holds_etcd(),
        }
    }

    /// The containers of the current manifest, if they all run and no others do.
    pub fn running_alone(&self, seen: &Observation) -> Option<Vec<String>> {
        let current = stored(self.target.current.as_ref().filter(|_| !self.target.is_parked)?).revision?;
        let (pod, _) = wanted_pod(seen, &current.fingerprint, &self.journal)?;
        let is_complete =
            current.containers.iter().all(|name| pod.running().any(|container| container.name == *name));
        let ids = seen.running_ids();
        (is_complete && ids.len() == pod.running().count()).then_some(ids)
    }

    fn observer<'h>(&self, context: &'h Context<'h>) -> Observer<'h> {
        let document =
            |file: &ManifestFile| Some(Document { bytes: file.bytes.clone(), manifest: file.as_run()? });
        let others = self.target.current.iter().chain(&self.saved).filter_map(document);
        Observer::new(
            context,
            self.files.clone(),
            std::iter::once(self.target.wanted.clone()).chain(others).collect(),
        )
    }

    /// Clears away what a killed run left, and parked files that the watched one wins over.
    fn tidy(&self, run: &Run) -> Result<bool, Failure> {
        if !run.check_mode() {
            self.files.remove_leftovers();
        }
        for name in &self.target.superseded {
            run.mark_changed();
            if !run.check_mode() {
                let path = PodFiles::new(&self.directory, name).supersede().map_err(Failure::from)?;
                run.warn(format!(
                    "{} wins over the parked {name}, which is now {}.",
                    self.files.watched.display(),
                    path.display()
                ));
            }
        }
        Ok(!self.target.superseded.is_empty())
    }

    fn unpark(&self, run: &Run, results: &mut Results) -> Result<bool, Failure> {
        if self.target.is_parked {
            if !run.check_mode() {
                self.files.unpark().map_err(Failure::from)?;
                run.note(format!("brought {} back", self.target.file_name));
            }
            run.mark_changed();
            self.record_diff(&self.target.wanted.bytes, run, results);
        }
        Ok(self.target.is_parked)
    }

    fn record_diff(&self, after: &[u8], run: &Run, results: &mut Results) {
        let watched = self.target.current.as_ref().filter(|_| !self.target.is_parked);
        let before = watched.map_or(&[][..], |file| &file.bytes);
        if run.diff_mode() && before != after {
            let diff = Diff::new(&self.files.watched, before, after, &self.target.set_by_task);
            results.diff.retain(|earlier| earlier.after_header != diff.after_header);
            results.diff.push(diff);
        }
    }

    fn result(&self) -> PodResult {
        let manifest = &self.target.wanted.manifest;
        PodResult {
            name: manifest.name.clone(),
            namespace: manifest.namespace.clone(),
            manifest: self.files.watched.display().to_string(),
            images: manifest.images().into_iter().map(String::from).collect(),
            ..PodResult::default()
        }
    }
}

/// An observation in which the runtime has answered: only that tells old containers from new.
async fn first_look(
    observer: &mut Observer<'_>,
    context: &Context<'_>,
    deadline: Deadline,
) -> Result<Observation, Failure> {
    let look = async || {
        let seen = observer.observe(deadline.extended_by(retry::LAST_LOOK)).await;
        observer.runtime_error.clone().map_or(Ok(seen), Err)
    };
    retry::ask_runtime(deadline, context.run, look).await
}

fn stored(file: &ManifestFile) -> Stored {
    Stored {
        digest: Digest::of(&file.bytes),
        revision: file.as_run().map(|manifest| revision(&file.bytes, &manifest)),
    }
}

fn revision(bytes: &[u8], manifest: &Manifest) -> Revision {
    let etcd_images = if manifest.holds_etcd() { manifest.images() } else { Vec::new() };
    Revision {
        fingerprint: Fingerprint::new(bytes, manifest),
        containers: manifest.long_running_containers().map(|spec| spec.name.clone()).collect(),
        grace: manifest.grace_period,
        may_complete: manifest.restart_policy != "Always",
        etcd_images: etcd_images.into_iter().map(String::from).collect(),
    }
}
