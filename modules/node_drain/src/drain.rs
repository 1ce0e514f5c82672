//! A drain: the test before the cordon, the evictions, and the proof.

use std::rc::Rc;
use std::time::{Duration, Instant};

use cluster::retry::{self, Trouble};
use cluster::{ApiError, Client, Resource, watcher};
use task::{Cause, Deadline, Failure, Run, text};

use crate::cordon::Cordon;
use crate::eviction::{Evictor, Requests, is_unauthorized};
use crate::explanation::{self, Evidence};
use crate::objects::{Node, Pod};
use crate::obstacle::{self, Obstacle};
use crate::options::Options;
use crate::owners::Owners;
use crate::queue::{Entry, Queue};
use crate::results::Results;
use crate::view::View;
use crate::watches::{self, Watches};
use crate::{room, volumes};

/// For the timers. What the watches bring is acted on at once.
const TICK: Duration = Duration::from_millis(250);
/// A budget's numbers lag behind its pods, so a blockage has to last this long.
const BLOCKAGE_SETTLES: Duration = Duration::from_secs(2);
/// For the controller manager to count a budget that was just made or edited.
const COUNTING: Duration = Duration::from_secs(8);
/// Between lists that disagree with the watch, and between looks at the volumes.
const PROOF_PAUSE: Duration = Duration::from_secs(1);
pub const EXPLAINING: Duration = Duration::from_secs(4);

pub struct Drain<'a> {
    pub options: &'a Options,
    pub client: &'a Client,
    pub run: &'a Run,
    pub watches: &'a Watches,
    pub deadline: Deadline,
}

/// What the evictions have come to.
#[derive(Default)]
struct Progress {
    queue: Queue,
    credentials: Trouble,
    volumes: Vec<String>,
}

impl Drain<'_> {
    /// Fails if any pod can never leave. Returns how many are to.
    pub async fn test(&self, owners: &mut Owners, results: &mut Results) -> Result<usize, Failure> {
        while !self.watches.is_listed() {
            self.require_api()?;
            if self.deadline.has_passed() {
                return Err(self.api_failure().unwrap_or_else(|| self.out_of_time()));
            }
            self.tick().await;
        }
        let (counted_by, mut settled_at) = (self.deadline.within(COUNTING), None);
        loop {
            let view = self.view(owners, self.watches.pods()).await?;
            let blockage = |pod: &Rc<Pod>| Some((pod.metadata.to_string(), view.blockage(pod)?));
            let mut obstacles = Vec::from_iter(
                view.leaving().filter(|_| !self.options.wait_for_budgets).filter_map(blockage),
            );
            settled_at =
                (!obstacles.is_empty()).then(|| settled_at.unwrap_or(self.deadline.within(BLOCKAGE_SETTLES)));
            let mut budgets = view.leaving().flat_map(|pod| view.budgets_of(pod));
            let is_counted = budgets.all(|budget| budget.is_current() || budget.sync_failure().is_some());
            if settled_at.is_some_and(|at| !at.has_passed()) || !is_counted && !counted_by.has_passed() {
                self.tick().await;
                continue;
            }
            obstacles.extend(view.refusals());
            if obstacles.is_empty() && self.options.check_room {
                obstacles = self.without_room(&view).await?;
            }
            if !obstacles.is_empty() || self.run.check_mode() {
                results.foresee(&view, &obstacles, obstacles.is_empty());
            }
            if !obstacles.is_empty() {
                let opening = format!("{} cannot be drained, and was not touched.", self.options.name);
                return Err(obstacle::failure(&opening, &obstacles));
            }
            self.warn_of_losses(&view);
            return Ok(view.leaving().count());
        }
    }

    async fn without_room(&self, view: &View<'_>) -> Result<Vec<(String, Obstacle)>, Failure> {
        let mut homeless = room::needing_replacement(view);
        if !homeless.is_empty() {
            let (nodes, owner) = (Resource::nodes(), self.options.owner.as_ref());
            let mut look = |node: &Node| {
                homeless.retain(|pod| {
                    node.metadata.name == self.options.name || !room::would_take(node, pod, owner)
                });
                false
            };
            self.retry(async || {
                watcher::list(self.client, &nodes, watcher::Config::default(), &mut look).await
            })
            .await?;
        }
        Ok(homeless.into_iter().map(|pod| (pod.metadata.to_string(), room::obstacle(view, pod))).collect())
    }

    fn warn_of_losses(&self, view: &View) {
        let lost = view
            .leaving()
            .filter(|pod| pod.controller().is_none() && !pod.is_finished() && !pod.is_terminating());
        let lost = text::listing(lost.map(|pod| &pod.metadata));
        if !lost.is_empty() {
            self.run.warn(format!("No controller replaces {lost}."));
        }
    }

    /// On a cordoned node.
    pub async fn evict(&self, owners: &mut Owners, results: &mut Results) -> Result<(), Failure> {
        let mut progress = Progress::default();
        let ended = self.deadline.bound(self.evict_all(owners, &mut progress)).await;
        let view = self.watches.view(self.options, owners, self.watches.pods());
        progress.queue.observe(&view, Instant::now());
        let mut obstacles = Vec::new();
        let status = match ended {
            Some(status) => status,
            None => Err(self.explain(&view, &progress, &mut obstacles).await),
        };
        results.conclude(&view, &progress.queue, &obstacles);
        status
    }

    async fn evict_all(&self, owners: &mut Owners, progress: &mut Progress) -> Result<(), Failure> {
        let evictor = self.retry(async || Evictor::new(self.client, self.options).await).await?;
        evictor.beside(|requests| self.steer(requests, owners, progress)).await
    }

    async fn steer(
        &self,
        mut requests: Requests,
        owners: &mut Owners,
        progress: &mut Progress,
    ) -> Result<(), Failure> {
        loop {
            self.require_api()?;
            progress.credentials.lasting().map_or(Ok(()), |error| Err(error.to_failure()))?;
            if !self.watches.node().is_some_and(|node| node.spec.unschedulable) {
                self.cordoned_node().await?;
            }
            let (view, queue) = (self.view(owners, self.watches.pods()).await?, &mut progress.queue);
            let refusals = view.refusals();
            if !refusals.is_empty() {
                return Err(obstacle::failure(&format!("{} is not drained.", self.options.name), &refusals));
            }
            let now = Instant::now();
            queue.observe(&view, now);
            queue.take_due(&view, now).into_iter().for_each(|pod| requests.send(pod));
            self.show(&view, queue);
            // A pod can be gone before the answer to its eviction has come.
            if queue.in_flight().count() == 0
                && view.leaving().count() == 0
                && queue.quiet_at.is_none_or(|at| now >= at)
            {
                if self.prove(owners, progress).await? {
                    return Ok(());
                }
                self.deadline.sleep(PROOF_PAUSE).await;
                continue;
            }
            tokio::select! {
                Some((answer, pod)) = requests.next_answer() => self.note(progress, &pod, answer),
                () = self.tick() => {}
            }
        }
    }

    fn note(&self, progress: &mut Progress, pod: &Pod, answer: Result<(), ApiError>) {
        match &answer {
            Ok(()) => {
                self.run.mark_changed();
                progress.credentials.clear();
            }
            // After an outage, refusals are borne for longer.
            Err(error) if is_unauthorized(error) || error.status().is_none_or(|status| status > 500) => {
                progress.credentials.note(error.clone())
            }
            Err(_) => progress.credentials.clear(),
        }
        progress.queue.answer(pod, answer, Instant::now());
    }

    /// By a list and a read that go to etcd, since a watch may be behind.
    async fn prove(&self, owners: &mut Owners, progress: &mut Progress) -> Result<bool, Failure> {
        let pods = Resource::pods();
        let list = async || {
            watcher::list::<Pod>(self.client, &pods, watches::pods_of_node(self.options), |_| true).await
        };
        let view = self.view(owners, self.retry(list).await?.into_iter().map(Rc::new).collect()).await?;
        let (left, node) = (view.leaving().count(), self.cordoned_node().await?);
        log::debug!("a fresh list shows {left} pods to evict");
        if left == 0 && self.options.wait_for_volumes {
            progress.volumes =
                self.retry(async || volumes::lingering(self.client, self.options, &node).await).await?;
            self.run.progress("volumes", format!("{} attached", progress.volumes.len()));
        }
        Ok(left == 0 && progress.volumes.is_empty())
    }

    async fn cordoned_node(&self) -> Result<Node, Failure> {
        let name = &self.options.name;
        let node = Cordon { client: self.client, name, run: self.run }.read(self.deadline).await?;
        let msg = format!(
            "Someone lifted the cordon of {name}, so the drain has stopped. Find out who before you run it again."
        );
        if node.spec.unschedulable { Ok(node) } else { Err(Failure::new(Cause::CordonLifted, msg)) }
    }

    async fn explain(
        &self,
        view: &View<'_>,
        progress: &Progress,
        obstacles: &mut Vec<(String, Obstacle)>,
    ) -> Failure {
        if let Some(failure) = self.api_failure().or(progress.credentials.refusal().map(ApiError::to_failure))
        {
            return failure;
        }
        let (mut evidence, node) = (Evidence::none(), self.watches.node());
        Deadline::after(EXPLAINING).bound(evidence.gather(self.client, view, node.as_deref())).await;
        *obstacles = explanation::obstacles(view, &progress.queue, &evidence);
        let remedy = "Check the storage driver, and the controller manager.";
        let attached = Obstacle::new(Cause::VolumesAttached, "still attached to the node", remedy);
        obstacles.extend(progress.volumes.iter().map(|volume| (volume.clone(), attached.clone())));
        if obstacles.is_empty() {
            return self.out_of_time();
        }
        let opening =
            format!("{} is not drained after {}.", self.options.name, text::duration(self.options.timeout));
        obstacle::failure(&opening, obstacles)
    }

    fn show(&self, view: &View, queue: &Queue) {
        let state = |entry: &Entry| match (&entry.error, view.budgets_of(&entry.pod).pop()) {
            _ if entry.is_gone => "evicted".to_owned(),
            _ if entry.is_accepted || entry.pod.is_terminating() => "terminating".to_owned(),
            _ if entry.returns > 0 => "came back".to_owned(),
            (Some(error), _) => {
                format!("trying again: {}", error.server_message().unwrap_or(error.cause().code()))
            }
            (None, Some(budget)) => format!("waiting for the budget {}", budget.metadata.name),
            (None, None) => "evicting".to_owned(),
        };
        // A StatefulSet's pod that came back has the name of one that is gone.
        let mut rows = std::collections::BTreeMap::new();
        for is_gone in [true, false] {
            let entries = queue.entries.values().filter(|entry| entry.is_gone == is_gone);
            rows.extend(entries.map(|entry| (entry.pod.metadata.to_string(), state(entry))));
        }
        rows.into_iter().for_each(|(pod, state)| self.run.progress(pod, state));
    }

    async fn view<'b>(&'b self, owners: &'b mut Owners, pods: Vec<Rc<Pod>>) -> Result<View<'b>, Failure> {
        self.retry(async || owners.learn(self.client, pods.iter().map(|pod| &**pod)).await).await?;
        Ok(self.watches.view(self.options, owners, pods))
    }

    async fn retry<T>(&self, attempt: impl AsyncFnMut() -> Result<T, ApiError>) -> Result<T, Failure> {
        retry::until(self.deadline, self.run, attempt).await.map_err(|error| error.to_failure())
    }

    async fn tick(&self) {
        self.deadline.within(TICK).bound(self.watches.changed.notified()).await;
    }

    fn require_api(&self) -> Result<(), Failure> {
        match self.watches.error(Trouble::lasting) {
            Some(error) if error.status() == Some(400) && self.options.pod_selector.is_some() => {
                Err(Failure::invalid_options(format!(
                    "pod_selector is not valid: {}",
                    error.server_message().unwrap_or_default()
                )))
            }
            error => error.map_or(Ok(()), |error| Err(error.to_failure())),
        }
    }

    fn api_failure(&self) -> Option<Failure> {
        self.watches.error(Trouble::error).map(|error| error.to_failure())
    }

    fn out_of_time(&self) -> Failure {
        let (name, time) = (&self.options.name, text::duration(self.options.timeout));
        Failure::new(
            Cause::TimedOut,
            format!("{time} were too short to see that {name} is drained. Raise timeout."),
        )
    }
}
