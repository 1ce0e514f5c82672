//! Why each pod is still there at the deadline.

use std::collections::BTreeMap;
use std::time::Duration;

use cluster::objects::Lease;
use cluster::{Client, Resource, watcher};
use jiff::Timestamp;
use task::{Cause, text};

use crate::budget::Budget;
use crate::objects::{Node, Pod};
use crate::obstacle::Obstacle;
use crate::queue::{Entry, Queue};
use crate::view::View;
use crate::watches::PAGE_SIZE;

/// Two missed renewals. The Node stays Ready for twice as long.
const SILENCE: Duration = Duration::from_secs(20);
const MORE_TIME: &str = "Raise timeout, or run it again.";

/// What only the deadline is worth asking for. All of it may be missing.
pub struct Evidence {
    /// By the server's clock.
    pub now: Timestamp,
    pub kubelet_problem: Option<String>,
    /// By namespace: the pods that are not Ready, on any node or none.
    pub unready: BTreeMap<String, Vec<Pod>>,
}

impl Evidence {
    pub fn none() -> Self {
        Self { now: Timestamp::now(), kubelet_problem: None, unready: BTreeMap::new() }
    }

    pub async fn gather(&mut self, client: &Client, view: &View<'_>, node: Option<&Node>) {
        self.kubelet_problem = node.filter(|node| !node.is_ready()).map(|_| "the node is not Ready".into());
        if let Ok(reply) = client.fetch(&Resource::node_leases().object_path(&view.options.name)).await {
            self.now = reply.date.unwrap_or(self.now);
            let renewed = reply.json::<Lease>().ok().and_then(|lease| lease.spec.renew_time);
            let silence = renewed.and_then(|at| self.since(at)).filter(|silence| *silence > SILENCE);
            let silence =
                silence.map(|silence| format!("it has not reported for {}", text::duration(silence)));
            self.kubelet_problem = silence.or(self.kubelet_problem.take());
        }
        for pod in view.leaving().filter(|pod| !view.budgets_of(pod).is_empty()) {
            let namespace = &pod.metadata.namespace;
            if !self.unready.contains_key(namespace) {
                let pods = Resource::pods().in_namespace(namespace);
                let config = watcher::Config { page_size: PAGE_SIZE, ..watcher::Config::default() };
                let is_unready = |pod: &Pod| !(pod.is_ready() || pod.is_finished() || pod.is_terminating());
                let found = watcher::list(client, &pods, config, is_unready).await;
                self.unready.insert(namespace.clone(), found.unwrap_or_default());
            }
        }
    }

    fn since(&self, time: Timestamp) -> Option<Duration> {
        self.now.duration_since(time).try_into().ok()
    }
}

pub fn obstacles(view: &View, queue: &Queue, evidence: &Evidence) -> Vec<(String, Obstacle)> {
    let all_gone = queue.entries.values().all(|entry| entry.is_gone);
    let stays = |entry: &&Entry| !entry.is_gone || all_gone && entry.returns > 0;
    let explain = |entry: &Entry| (entry.pod.metadata.to_string(), obstacle(view, entry, evidence));
    queue.entries.values().filter(stays).map(explain).collect()
}

fn obstacle(view: &View, entry: &Entry, evidence: &Evidence) -> Obstacle {
    let pod = &*entry.pod;
    if entry.returns > 0 {
        let how = match () {
            () if view.owners.of(pod).is_pinned => "its template names this node",
            () if pod.tolerates_cordon() => "it tolerates the cordon",
            () => "its controller or its scheduler ignores the cordon",
        };
        let owner = pod.controller().map(|it| format!("{} {}", it.kind, it.name)).unwrap_or_default();
        let remedy = "Change its template, scale it down, or leave it out with pod_selector.";
        return Obstacle::new(
            Cause::PodsReturn,
            format!("{owner} came back here after an eviction, as {how}"),
            remedy,
        );
    }
    if pod.is_terminating() {
        return terminating(view, pod, evidence);
    }
    match (&entry.error, view.budgets_of(pod).pop()) {
        (Some(error), _) => {
            let words = error.server_message().unwrap_or(error.problem());
            let remedy = "See to what refuses it, such as an admission webhook, or set disable_eviction.";
            Obstacle::new(Cause::EvictionRefused, format!("its eviction was refused: {words}"), remedy)
        }
        (None, Some(budget)) => view.blockage(pod).unwrap_or_else(|| held_back(view, budget, evidence)),
        (None, None) => Obstacle::new(Cause::TimedOut, "time ran out before it was evicted", MORE_TIME),
    }
}

fn terminating(view: &View, pod: &Pod, evidence: &Evidence) -> Obstacle {
    let metadata = &pod.metadata;
    let grace = Duration::from_secs(metadata.deletion_grace_period_seconds.unwrap_or(0).unsigned_abs());
    let is_overdue = metadata.deletion_timestamp.is_some_and(|end| end < evidence.now);
    let stuck = |problem: String, remedy| Obstacle::new(Cause::StuckTerminating, problem, remedy);
    let see_kubelet = "Run `holdfast doctor` on the node. If that is off for good, delete the Node.";
    // The kubelet sets the grace period to 0 once it has done its part.
    match &evidence.kubelet_problem {
        Some(problem) if !grace.is_zero() => {
            stuck(format!("its kubelet does not end it: {problem}"), see_kubelet)
        }
        _ if !metadata.finalizers.is_empty() && (grace.is_zero() || is_overdue) => stuck(
            format!("it is held by the finalizer {}", text::listing(&metadata.finalizers)),
            "Fix the controller that owns the finalizer, or remove that from the pod.",
        ),
        _ if is_overdue => {
            stuck("its grace period is over, and its kubelet has not ended it".into(), see_kubelet)
        }
        _ if grace >= view.options.timeout => stuck(
            format!("it is using its grace period of {}", text::duration(grace)),
            "Raise timeout past that, or set grace_period for the next drain.",
        ),
        _ => Obstacle::new(Cause::TimedOut, "it is still within its grace period", MORE_TIME),
    }
}

fn held_back(view: &View, budget: &Budget, evidence: &Evidence) -> Obstacle {
    let unready = evidence.unready.get(&budget.metadata.namespace).into_iter().flatten();
    let unready = Vec::from_iter(unready.filter(|pod| budget.covers(pod, view.is_v1)));
    if let Some((pod, why)) = unready.iter().find_map(|pod| Some((pod, pod.unschedulable()?))) {
        let (name, why) = (&pod.metadata.name, text::excerpt(why, 300));
        let problem = format!("the budget {budget} waits for {name}, which cannot be scheduled: {why}");
        return Obstacle::new(
            Cause::ReplacementUnschedulable,
            problem,
            "Make room on another node, or relax the budget.",
        );
    }
    let state = |pod: &&Pod| {
        let why =
            if pod.spec.node_name.is_empty() { "no scheduler has seen to it" } else { pod.why_unready() };
        format!("{} ({why})", pod.metadata.name)
    };
    let (awaited, remedy) = match unready.is_empty() {
        true => (
            "pods that do not exist".to_owned(),
            "Check the controller manager, and the events of their controller.",
        ),
        false => (
            text::listing(unready.iter().map(state)),
            "Fix those pods, or raise timeout if they are only slow.",
        ),
    };
    if budget.is_current() && budget.status.disruptions_allowed > 0 {
        return Obstacle::new(
            Cause::TimedOut,
            format!("the budget {budget} has only just got room"),
            MORE_TIME,
        );
    }
    Obstacle::new(Cause::BudgetBlocks, format!("the budget {budget} waits for {awaited}"), remedy)
}
