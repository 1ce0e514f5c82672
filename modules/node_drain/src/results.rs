//! What a run returns.

use serde::Serialize;

use crate::objects::Pod;
use crate::obstacle::Obstacle;
use crate::queue::Queue;
use crate::view::{Fate, View};

#[derive(Default, Serialize)]
pub struct Results {
    pub pods: Vec<PodResult>,
    pub evicted: Vec<String>,
    pub cordoned: Option<bool>,
    pub was_cordoned: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
}

#[derive(Serialize)]
pub struct PodResult {
    namespace: String,
    name: String,
    state: &'static str,
    reason: Option<String>,
}

impl Results {
    /// Before any eviction. With `as_done`, as if each had worked.
    pub fn foresee(&mut self, view: &View, obstacles: &[(String, Obstacle)], as_done: bool) {
        for pod in view.leaving() {
            let reason = reason(pod, obstacles);
            let otherwise = if as_done { "evicted" } else { "remaining" };
            self.add(pod, if reason.is_some() { "refused" } else { otherwise }, reason);
        }
        self.add_skipped(view);
    }

    pub fn conclude(&mut self, view: &View, queue: &Queue, obstacles: &[(String, Obstacle)]) {
        for entry in queue.entries.values() {
            match entry.is_gone {
                true => self.add(&entry.pod, "evicted", None),
                false => self.add(&entry.pod, "remaining", reason(&entry.pod, obstacles)),
            }
        }
        self.add_skipped(view);
    }

    fn add_skipped(&mut self, view: &View) {
        for pod in &view.pods {
            if let Fate::Skip(why) = view.fate(pod) {
                self.add(pod, "skipped", Some(why.into()));
            }
        }
        self.pods.sort_by(|one, other| (&one.namespace, &one.name).cmp(&(&other.namespace, &other.name)));
        self.evicted.sort();
        self.evicted.dedup();
    }

    fn add(&mut self, pod: &Pod, state: &'static str, reason: Option<String>) {
        self.evicted.extend((state == "evicted").then(|| pod.metadata.to_string()));
        let (namespace, name) = (pod.metadata.namespace.clone(), pod.metadata.name.clone());
        self.pods.push(PodResult { namespace, name, state, reason });
    }
}

fn reason(pod: &Pod, obstacles: &[(String, Obstacle)]) -> Option<String> {
    let name = pod.metadata.to_string();
    let problems =
        Vec::from_iter(obstacles.iter().filter(|(other, _)| *other == name).map(|(_, it)| &*it.problem));
    (!problems.is_empty()).then(|| problems.join("; "))
}
