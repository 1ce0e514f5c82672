//! The node's pods at one moment, and what is to become of each. No I/O.

use std::rc::Rc;

use task::{Cause, text};

use crate::budget::Budget;
use crate::objects::Pod;
use crate::obstacle::Obstacle;
use crate::options::Options;
use crate::owners::Owners;

#[derive(Debug, PartialEq)]
pub enum Fate {
    /// It stays, for this reason.
    Skip(&'static str),
    Evict,
    Refuse(Vec<Obstacle>),
}

pub struct View<'a> {
    pub options: &'a Options,
    pub owners: &'a Owners,
    pub pods: Vec<Rc<Pod>>,
    pub budgets: Vec<Rc<Budget>>,
    /// Whether the budgets are `policy/v1`'s.
    pub is_v1: bool,
}

impl View<'_> {
    /// kubectl's rules, except that a pod which is already terminating is never refused.
    pub fn fate(&self, pod: &Pod) -> Fate {
        let options = self.options;
        let of_daemonset = pod.controller().is_some_and(|owner| owner.kind == "DaemonSet");
        let is_orphan = of_daemonset && self.owners.of(pod).is_gone;
        if pod.metadata.annotations.mirror.is_some() {
            return Fate::Skip("a static pod");
        }
        if of_daemonset && !is_orphan && !pod.is_finished() {
            let remedy = "Set ignore_daemonsets to leave such pods running.";
            let obstacle = Obstacle::new(Cause::DaemonsetPod, "a DaemonSet would start it again", remedy);
            return if options.ignore_daemonsets {
                Fate::Skip("a DaemonSet's pod")
            } else {
                Fate::Refuse(vec![obstacle])
            };
        }
        if pod.is_finished() || pod.is_terminating() {
            return Fate::Evict;
        }
        let mut obstacles = Vec::new();
        if (is_orphan || pod.controller().is_none()) && !options.force {
            let remedy = "Move it by hand, or set force to lose it.";
            obstacles.push(Obstacle::new(Cause::UnmanagedPod, "no controller would replace it", remedy));
        }
        if pod.spec.volumes.iter().any(|volume| volume.empty_dir.is_some()) && !options.delete_emptydir_data {
            let remedy = "Set delete_emptydir_data if that data can go.";
            obstacles.push(Obstacle::new(Cause::LocalData, "the data in its emptyDir would be lost", remedy));
        }
        if let several @ [_, _, ..] = &self.budgets_of(pod)[..] {
            let problem = format!(
                "the API evicts no pod that has several budgets, and it has {}",
                text::listing(several)
            );
            let remedy = "Delete one of them or narrow its selector, or set disable_eviction.";
            obstacles.push(Obstacle::new(Cause::BudgetsOverlap, problem, remedy));
        }
        if obstacles.is_empty() { Fate::Evict } else { Fate::Refuse(obstacles) }
    }

    /// The pods that are not to stay.
    pub fn leaving(&self) -> impl Iterator<Item = &Rc<Pod>> {
        self.pods.iter().filter(|pod| !matches!(self.fate(pod), Fate::Skip(_)))
    }

    /// Those that an eviction of this pod is held to.
    pub fn budgets_of(&self, pod: &Pod) -> Vec<&Rc<Budget>> {
        self.budgets
            .iter()
            .filter(|budget| pod.counts_for_budgets() && budget.covers(pod, self.is_v1))
            .collect()
    }

    /// The pods that the options, or their several budgets, keep here.
    pub fn refusals(&self) -> Vec<(String, Obstacle)> {
        let of_pod = |pod: &Rc<Pod>| match self.fate(pod) {
            Fate::Refuse(obstacles) => {
                obstacles.into_iter().map(|it| (pod.metadata.to_string(), it)).collect()
            }
            _ => Vec::new(),
        };
        self.pods.iter().flat_map(of_pod).collect()
    }

    /// The pod's one budget, if that can never let it go.
    pub fn blockage(&self, pod: &Pod) -> Option<Obstacle> {
        let [budget] = self.budgets_of(pod)[..] else { return None };
        let remedy = "Add replicas or relax the budget. Set wait_for_budgets if an operator does that after a cordon, \
                      or disable_eviction to overrule it.";
        let problem = format!("the budget {budget} can never allow an eviction");
        let is_blocked = budget.blocks_for_good(pod, self.owners.of(pod).replicas);
        is_blocked.then(|| Obstacle::new(Cause::BudgetBlocks, problem, remedy))
    }

    /// Whether its replacement may land on this node, cordoned or not.
    pub fn may_return(&self, pod: &Pod) -> bool {
        pod.controller().is_some() && (pod.tolerates_cordon() || self.owners.of(pod).is_pinned)
    }
}
