//! Which pod to ask for next, and what came of asking. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use cluster::{ApiError, Backoff};

use crate::budget::Budget;
use crate::objects::Pod;
use crate::view::View;

/// Within what an API server's fair queuing gives one client.
const AT_ONCE: usize = 16;
/// The API's word counts, not our reading of a budget. So it is asked now and then, as kubectl does.
const ASK_ANYWAY: Duration = Duration::from_secs(5);
/// Time for a controller and the scheduler to put a replacement here.
const RETURN_WINDOW: Duration = Duration::from_secs(5);
/// Evicting a pod that keeps coming back only harms its service, so the pauses grow to this.
const LONGEST_RETURN_PAUSE: Duration = Duration::from_secs(120);

/// One pod that is to leave.
pub struct Entry {
    pub pod: Rc<Pod>,
    pub is_accepted: bool,
    pub is_gone: bool,
    /// How many of its controller's pods, one after the other, were evicted from here before it came.
    pub returns: u32,
    /// The last answer, unless that was its budget's refusal.
    pub error: Option<ApiError>,
    may_return: bool,
    is_in_flight: bool,
    not_before: Instant,
    backoff: Backoff,
    asked_at: Option<Instant>,
    /// The budget's UID, its version and the pod's, when it was last asked for.
    asked_under: Option<[String; 3]>,
}

#[derive(Default)]
pub struct Queue {
    /// By UID.
    pub entries: BTreeMap<String, Entry>,
    /// By a budget's UID: when a pod of it was last asked for.
    asked: BTreeMap<String, Instant>,
    /// Until then, a node without pods proves nothing.
    pub quiet_at: Option<Instant>,
}

impl Queue {
    pub fn observe(&mut self, view: &View, now: Instant) {
        let present: BTreeSet<_> = view.leaving().map(|pod| &pod.metadata.uid).collect();
        for pod in view.leaving() {
            if let Some(entry) = self.entries.get_mut(&pod.metadata.uid) {
                // The answer may have been lost.
                entry.is_accepted |= entry.asked_at.is_some() && pod.is_terminating();
                entry.pod = pod.clone();
                continue;
            }
            let returns = self.returns_before(pod);
            let pause = Duration::from_secs(2u64.saturating_pow(returns) - 1).min(LONGEST_RETURN_PAUSE);
            let entry = Entry {
                pod: pod.clone(),
                is_accepted: false,
                is_gone: false,
                returns,
                error: None,
                may_return: returns > 0 || view.may_return(pod),
                is_in_flight: false,
                not_before: now + pause,
                backoff: Backoff::default(),
                asked_at: None,
                asked_under: None,
            };
            self.entries.insert(pod.metadata.uid.clone(), entry);
        }
        for (uid, entry) in &mut self.entries {
            let was_gone = std::mem::replace(&mut entry.is_gone, !present.contains(uid));
            if entry.is_gone && !was_gone && entry.may_return {
                self.quiet_at = Some(now + RETURN_WINDOW);
            }
        }
    }

    fn returns_before(&self, pod: &Pod) -> u32 {
        let controller = |pod: &Pod| pod.controller().map(|owner| owner.uid.clone());
        let evicted = self.entries.values().filter(|entry| entry.is_accepted || entry.is_in_flight);
        let siblings =
            evicted.filter(|entry| controller(pod).is_some() && controller(&entry.pod) == controller(pod));
        siblings.map(|entry| entry.returns + 1).max().unwrap_or(0)
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| entry.is_in_flight)
    }

    /// The pods to ask for now. Those of one budget go one by one, as they would only conflict over its status.
    pub fn take_due(&mut self, view: &View, now: Instant) -> Vec<Rc<Pod>> {
        let room = AT_ONCE.saturating_sub(self.in_flight().count());
        let mut busy: BTreeSet<_> =
            self.in_flight().filter_map(|entry| Some(entry.asked_under.as_ref()?[0].clone())).collect();
        let mut waiting = Vec::from_iter(self.entries.values_mut().filter(|entry| entry.is_waiting(now)));
        waiting.sort_by_key(|entry| (entry.asked_at, entry.pod.is_ready()));
        let mut due = Vec::new();
        for entry in waiting {
            if due.len() == room {
                break;
            }
            let budget = view.budgets_of(&entry.pod).pop();
            if let Some(budget) = budget {
                let uid = &budget.metadata.uid;
                let asked = self.asked.entry(uid.clone()).or_insert(now);
                if !(entry.has_a_chance(budget) || now >= *asked + ASK_ANYWAY) || !busy.insert(uid.clone()) {
                    continue;
                }
                *asked = now;
            }
            entry.asked_under = budget.map(|budget| entry.circumstances(budget));
            (entry.is_in_flight, entry.asked_at) = (true, Some(now));
            due.push(entry.pod.clone());
        }
        due
    }

    pub fn answer(&mut self, pod: &Pod, answer: Result<(), ApiError>, now: Instant) {
        let Some(entry) = self.entries.get_mut(&pod.metadata.uid) else { return };
        (entry.is_in_flight, entry.error) = (false, None);
        let Err(error) = answer else { return entry.is_accepted = true };
        let is_budgets = error.server_message().is_some_and(|words| words.contains("disruption budget"));
        if is_budgets && entry.asked_under.is_some() {
            return;
        }
        entry.asked_under = None;
        entry.not_before = now + entry.backoff.next_pause().max(error.retry_after().unwrap_or_default());
        entry.error = Some(error);
    }
}

impl Entry {
    fn is_waiting(&self, now: Instant) -> bool {
        !(self.is_accepted || self.is_gone || self.is_in_flight || self.pod.is_terminating())
            && now >= self.not_before
    }

    fn circumstances(&self, budget: &Budget) -> [String; 3] {
        [&budget.metadata.uid, &budget.metadata.resource_version, &self.pod.metadata.resource_version]
            .map(String::clone)
    }

    /// The API may let an unready pod go from a budget without room.
    fn has_a_chance(&self, budget: &Budget) -> bool {
        (budget.status.disruptions_allowed > 0 || !self.pod.is_ready())
            && self.asked_under != Some(self.circumstances(budget))
    }
}
