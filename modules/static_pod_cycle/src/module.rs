//! A whole run: lock, choose the pods, provide their images, then work on one pod at a time.

use std::time::Duration;

use node::kubelet::Kubelet;
use node::manifest::{Directory, ManifestFile};
use node::runtime::Runtime;
use node::runtime::pull::{Need, Puller};
use node::runtime::retry;
use node::{Overrides, systemd};
use task::{Args, Cause, Deadline, Failure, Module, Outcome, Run, Spec, text};
use tokio::signal::unix::{SignalKind, signal};

use crate::context::{Clock, Context};
use crate::diff::Diff;
use crate::exemptions;
use crate::files::PodFiles;
use crate::job::Job;
use crate::options::{ALL, Goal, Options, Source};
use crate::results::Results;
use crate::selection::{Document, Inventory, Target};
use crate::{failures, preflight, sequence, spec};

/// For the last looks after each deadline, the evidence for the message, and the diagnosis.
const WINDING_UP: Duration = Duration::from_secs(45);

pub struct StaticPodCycle;

impl Module for StaticPodCycle {
    const SPEC: &'static Spec = &spec::SPEC;
    type Options = Options;
    type Results = Results;

    fn options(args: &Args) -> Result<Options, Failure> {
        Options::new(args)
    }

    fn time_limit(options: &Options) -> Duration {
        2 * options.timeout + options.pull_timeout + WINDING_UP
    }

    async fn run(options: Options, run: &Run) -> Outcome<Results> {
        // While this listens, a dropped connection does not end the process.
        let _hangups = signal(SignalKind::hangup());
        let mut results = Results::default();
        let status = match cycle(&options, run, &mut results).await {
            Err(failure) => Err(failures::diagnosed(failure, &options).await),
            status => status,
        };
        Outcome { status, results }
    }
}

/// A restart that is as lenient as openshift-ansible's `master-restart` script: a pod that is
/// absent or parked is left, and without a kubelet its containers are only stopped.
pub struct MasterRestart;

impl Module for MasterRestart {
    const SPEC: &'static Spec = &spec::SPEC;
    type Options = Options;
    type Results = Results;

    fn options(args: &Args) -> Result<Options, Failure> {
        Options::new(args)
    }

    fn time_limit(options: &Options) -> Duration {
        StaticPodCycle::time_limit(options)
    }

    async fn run(mut options: Options, run: &Run) -> Outcome<Results> {
        let kubelet = Kubelet::find(&Overrides::default());
        let is_absent = |directory: Directory| {
            Inventory::read(&directory).is_ok_and(|inventory| {
                let named = inventory.named(&options.names, &kubelet.node_name).unwrap_or_default();
                named.iter().all(|file| inventory.is_parked(file))
            })
        };
        if kubelet.directory(None).is_none_or(is_absent) {
            let notice = format!(
                "Component {} is already stopped: it has no manifest here.",
                text::listing(&options.names)
            );
            return Outcome { status: Ok(notice), results: Results::default() };
        }
        if is_stopped(&kubelet).await {
            options.goal = Goal::Interrupted;
        }
        StaticPodCycle::run(options, run).await
    }
}

/// Not merely between two starts.
async fn is_stopped(kubelet: &Kubelet) -> bool {
    match (&kubelet.process, &kubelet.unit) {
        (Some(_), _) => false,
        (None, Some(unit)) => systemd::show(unit).await.is_ok_and(|unit| unit.is_stopped()),
        (None, None) => true,
    }
}

async fn cycle(options: &Options, run: &Run, results: &mut Results) -> Result<String, Failure> {
    let deadline = Deadline::after(options.timeout);
    let kubelet = Kubelet::find(&Overrides { manifest_dir: None, ..options.overrides() });
    let directory = kubelet.directory(options.manifest_dir.as_deref());
    let new = options
        .source
        .as_ref()
        .map(|source| Document::read(source, directory.as_ref()))
        .transpose()?
        .flatten();
    let Some(directory) = directory else { return without_directory(options, &kubelet, deadline, run).await };
    if let Some(own) =
        kubelet.manifest_dir.as_ref().filter(|own| kubelet.process.is_some() && **own != directory.path())
    {
        run.warn(format!("The kubelet watches {}, not {}.", own.display(), directory.path().display()));
    }

    let may_write = !run.check_mode() && (directory.exists() || new.is_some());
    let _lock =
        if may_write { Some(task::lock::acquire(spec::SPEC.name, deadline, run).await?) } else { None };
    let mut session = Session { options, run, results, kubelet, directory, returned: Vec::new() };
    let inventory = Inventory::read(&session.directory)?;
    let (name, node_name) = (&options.names[0], &session.kubelet.node_name);
    let targets = match (new, &options.source) {
        (Some(new), _) => vec![inventory.replacement(name, node_name, new)?],
        (None, Some(Source::Edit(edit))) => {
            vec![inventory.edited(name, node_name, edit, &session.kubelet, run)?]
        }
        (None, _) => session.existing_targets(&inventory)?,
    };
    let status = session.work(&targets, inventory.pod_names(), deadline).await;
    if status.is_err() && options.goal == Goal::Started {
        // A parked manifest that was to be replaced, and was not, comes back as it is.
        let still_parked = |target: &&Target| {
            target.is_parked && !PodFiles::new(&session.directory, &target.file_name).watched.exists()
        };
        let files: Vec<_> =
            targets.iter().filter(still_parked).filter_map(|target| target.current.as_ref()).collect();
        session.bring_back(&files).unwrap_or_else(|failure| run.warn(failure.msg));
    }
    status
}

async fn without_directory(
    options: &Options,
    kubelet: &Kubelet,
    deadline: Deadline,
    run: &Run,
) -> Result<String, Failure> {
    match options.names.iter().find(|name| *name != ALL) {
        None => without_pods(options, kubelet, deadline, run).await,
        Some(name) => Err(Failure::new(
            Cause::PodNotFound,
            format!(
                "No static pod matches {}: no manifest directory was found on this host. If it has one, give it as manifest_dir.",
                text::excerpt(name, 100)
            ),
        )),
    }
}

async fn without_pods(
    options: &Options,
    kubelet: &Kubelet,
    deadline: Deadline,
    run: &Run,
) -> Result<String, Failure> {
    if !options.extra_images.is_empty() {
        match Runtime::detect(kubelet).await {
            Ok(runtime) => {
                let needs = options.extra_images.iter().map(Need::present).collect();
                Puller { runtime: &runtime, kubelet, options: options.pulling(), run }
                    .provide(needs, deadline)
                    .await?;
            }
            Err(error) => run.warn(format!("extra_images were not checked: {error}.")),
        }
    }
    Ok(format!("This host has no {}static pods.", if options.except.is_empty() { "" } else { "other " }))
}

/// A run that holds the lock.
struct Session<'a> {
    options: &'a Options,
    run: &'a Run,
    results: &'a mut Results,
    kubelet: Kubelet,
    directory: Directory,
    /// The names of the files that were brought back from the parking directory.
    returned: Vec<String>,
}

impl Session<'_> {
    fn existing_targets(&mut self, inventory: &Inventory) -> Result<Vec<Target>, Failure> {
        let (names, node_name) = (&self.options.names, self.kubelet.node_name.clone());
        let except = &self.options.except;
        let files = inventory.named_except(names, except, &node_name)?;
        let parked: Vec<_> = files.iter().copied().filter(|file| inventory.is_parked(file)).collect();
        if self.options.goal == Goal::Started && !self.run.check_mode() && !parked.is_empty() {
            self.bring_back(&parked)?;
            let inventory = Inventory::read(&self.directory)?;
            return inventory.targets(&inventory.named_except(names, except, &node_name)?);
        }
        let mut targets = inventory.targets(&files)?;
        if self.options.goal == Goal::Stopped {
            targets.reverse();
        }
        Ok(targets)
    }

    /// Tries every file before it reports the first that failed.
    fn bring_back(&mut self, parked: &[&ManifestFile]) -> Result<(), Failure> {
        let mut outcome = Ok(());
        for file in parked.iter().filter(|_| !self.run.check_mode()) {
            let files = PodFiles::new(&self.directory, &file.file_name());
            let moved = files.unpark();
            if moved.is_ok() {
                self.run.mark_changed();
                self.run.note(format!("brought {} back", file.file_name()));
                self.results
                    .diff
                    .extend(self.run.diff_mode().then(|| Diff::new(&files.watched, b"", &file.bytes, &[])));
                self.returned.push(file.file_name());
            }
            outcome = outcome.and(moved);
        }
        outcome.map_err(Failure::from)
    }

    async fn work(
        &mut self,
        targets: &[Target],
        pod_names: Vec<String>,
        deadline: Deadline,
    ) -> Result<String, Failure> {
        let (options, run) = (self.options, self.run);
        if targets.is_empty() {
            return without_pods(options, &self.kubelet, deadline, run).await;
        }
        let mut jobs = Vec::new();
        for target in targets {
            jobs.push(Job::new(target, &self.directory, self.returned.contains(&target.file_name), run)?);
        }
        let only_moves = options.goal == Goal::Started && !options.wait && options.extra_images.is_empty();
        if only_moves
            && !options.if_running
            && !options.unless_expired
            && !targets.iter().any(Target::is_replaced)
        {
            for job in jobs {
                job.put_in_place(run, self.results)?;
            }
            return Ok(summary(options, run, self.results));
        }

        let connect = async || Runtime::detect(&self.kubelet).await;
        let runtime = retry::ask_runtime(deadline, run, connect).await?;
        let context = Context {
            options,
            run,
            runtime,
            kubelet: &self.kubelet,
            pod_names,
            clock: Clock::start(),
            last_kubelet: None.into(),
        };
        let jobs = exemptions::apply(jobs, &context, deadline).await?;
        if jobs.is_empty() {
            return Ok("Every pod that was named is left alone.".into());
        }
        let deadline = preflight::check(&jobs, &context, deadline).await?;
        sequence::carry_out(&jobs, &context, deadline, self.results).await?;
        if options.goal == Goal::Stopped
            && options.except.is_empty()
            && options.names.iter().any(|name| name == ALL)
        {
            context.warn_of_orphans(targets).await;
        }
        Ok(summary(options, run, self.results))
    }
}

fn summary(options: &Options, run: &Run, results: &Results) -> String {
    let names = |changed: bool| {
        let pods = results.pods.iter().filter(|pod| pod.changed == changed && !pod.awaits_peers);
        text::listing(pods.map(|pod| &pod.name))
    };
    let waiting = text::listing(results.pods.iter().filter(|pod| pod.awaits_peers).map(|pod| &pod.name));
    let (changed, unchanged) = (names(true), names(false));
    let (would, did, already) = match (options.goal, options.wait) {
        (Goal::Restarted, true) => ("restart", "Restarted", "running"),
        (Goal::Started, true) => ("start", "Started", "running"),
        (Goal::Stopped, true) => ("stop", "Stopped", "stopped"),
        (Goal::Restarted, false) => ("restart", "Began to restart", "in place"),
        (Goal::Started, false) => ("put in place", "Put in place", "in place"),
        (Goal::Stopped, false) => ("park", "Parked", "parked"),
        (Goal::Interrupted, _) => ("stop", "The kubelet is not running, so only stopped", "stopped"),
    };
    let done =
        if run.check_mode() { format!("Would {would} {changed}.") } else { format!("{did} {changed}.") };
    let sentences = [
        (!changed.is_empty()).then_some(done),
        (!unchanged.is_empty()).then(|| format!("Already {already}: {unchanged}.")),
        (!waiting.is_empty())
            .then(|| format!("Not joined yet, and waiting for the other members: {waiting}.")),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
