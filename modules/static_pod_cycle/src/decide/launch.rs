//! Getting the manifest that is in the watched folder to run, and proving that it does.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::observation::ids;
use super::origin::ranked;
use super::{
    Answer, Contact, Container, Fault, Observation, Origin, Pod, Revision, Rules, State, Step, Stuck, Time,
    Waiting,
};
use crate::journal::Journal;

/// A kubelet that acts on a changed file at all has done so by now: it uses inotify.
pub(super) const REACTION: Duration = Duration::from_secs(5);
/// A kubelet that has stopped the old pod, or has just started, may take 15 s more for the new one.
const SLOW_START: Duration = Duration::from_secs(30);
/// The kubelet replaces a container in about a second, unless it saw the exit and is backing off.
const NUDGE_AFTER: Duration = Duration::from_secs(4);
/// The kubelet's first back-off. Later ones reach five minutes, and are not waited for.
const RETRY_PAUSE: Duration = Duration::from_secs(10);
/// One exit may be bad luck, and the kubelet's first retry comes at once.
const FATAL_EXITS: usize = 3;

/// What a launch is to prove.
#[derive(Clone, Debug)]
pub(super) struct Aim {
    pub revision: Revision,
    /// The grace period of pods from other manifests.
    pub rival_grace: Duration,
    /// Whether the containers that are there at the start must go.
    pub renews: bool,
    /// If not, it is enough that the pod has begun.
    pub needs_health: bool,
    /// Whether to wait on when something outside the pod makes it crash.
    pub is_patient: bool,
    /// Whether the kubelet has already had to be restarted in this cycle.
    pub was_stuck: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Launch {
    aim: Aim,
    rules: Rules,
    /// The containers and sandboxes that were there at the start.
    inherited: BTreeSet<String>,
    /// Containers whose exit is not the manifest's fault, such as those begun beside a rival that
    /// held their port.
    excused: BTreeSet<String>,
    /// By container ID, since the kubelet removes all but the last.
    exits: BTreeMap<String, Exit>,
    /// How many exits have been put down to something outside the pod.
    exits_explained: usize,
    is_to_blame: bool,
    /// The UID of a doubtful pod that is taken to be the wanted one.
    adopted: Option<String>,
    /// The process ID of the kubelet that was told to restart.
    restarted_kubelet: Option<u32>,
    /// The IDs of sandboxes and containers that were up at the last look.
    up: BTreeSet<String>,
    had_running_rival: bool,
    kubelet_stopped_rival: bool,
    begun_at: Option<Time>,
    last_activity: Time,
    owes_nudge: bool,
    passing: Option<Passing>,
}

#[derive(Clone, Debug)]
struct Exit {
    name: String,
    seen_at: Time,
}

/// An unbroken series of passed probes.
#[derive(Clone, Debug)]
struct Passing {
    ids: Vec<String>,
    since: Time,
    until: Time,
}

/// The live pods, sorted by whether they are from the manifest.
struct Field<'a> {
    wanted: Option<(&'a Pod, Origin)>,
    rivals: Vec<(&'a Pod, Origin)>,
}

impl Field<'_> {
    fn running_rivals(&self) -> Vec<String> {
        ids(self.rivals.iter().flat_map(|(pod, _)| pod.running()))
    }
}

impl Launch {
    pub fn new(aim: Aim, rules: Rules, seen: &Observation, now: Time) -> Self {
        let sandboxes = seen.pods().iter().flat_map(|pod| pod.ready_sandboxes.clone());
        let inherited: BTreeSet<_> = sandboxes.chain(ids(seen.containers())).collect();
        Self {
            aim,
            rules,
            excused: inherited.clone(),
            inherited,
            exits: BTreeMap::new(),
            exits_explained: 0,
            is_to_blame: false,
            adopted: None,
            restarted_kubelet: None,
            up: whatever_is_up(seen.pods()),
            had_running_rival: false,
            kubelet_stopped_rival: false,
            begun_at: None,
            last_activity: now,
            owes_nudge: false,
            passing: None,
        }
    }

    pub fn has_restarted_kubelet(&self) -> bool {
        self.restarted_kubelet.is_some()
    }

    pub fn note(&mut self, seen: &Observation, journal: &mut Journal) {
        let up = whatever_is_up(seen.pods());
        if !self.has_kubelet(seen) || seen.pods.is_none() || up != self.up {
            self.last_activity = seen.now;
        }
        if seen.pods.is_none() {
            self.passing = None;
            return;
        }
        if self.adopted.is_none() {
            self.adopted = self.adoptable(seen, journal).map(|pod| pod.uid.clone());
        }

        let field = self.field(seen, journal);
        let has_running_rival = !field.running_rivals().is_empty();
        let lost_sandbox = |pod: &Pod| !pod.is_live() && self.up.contains(&pod.uid);
        self.kubelet_stopped_rival |= field.wanted.is_none() && seen.pods().iter().any(lost_sandbox);
        if let Some((pod, origin)) = field.wanted {
            let is_new = |container: &Container| !self.inherited.contains(&container.id);
            let has_new = pod.containers.iter().any(is_new);
            if has_new || pod.runs() {
                self.begun_at.get_or_insert(seen.now);
            }
            if has_new {
                self.owes_nudge &= pod.containers.iter().all(|container| container.has_exited());
            }
            if origin == Origin::Certain && self.adopted.as_ref() != Some(&pod.uid) {
                journal.learn(&pod.uid, &self.aim.revision.fingerprint);
            }
            if has_running_rival || self.had_running_rival {
                self.excused.extend(ids(&pod.containers));
            }
            for container in &pod.containers {
                if self.has_failed(container) && !self.excused.contains(&container.id) {
                    let exit = Exit { name: container.name.clone(), seen_at: seen.now };
                    self.exits.entry(container.id.clone()).or_insert(exit);
                }
            }
        }
        self.had_running_rival = has_running_rival;
        self.up = up;
    }

    /// Records the pod of a launch that has succeeded, if the kubelet made new containers in it.
    pub fn confirm(&self, seen: &Observation, journal: &mut Journal) {
        if let Some((pod, _)) = self.field(seen, journal).wanted
            && pod.containers.iter().any(|container| !self.inherited.contains(&container.id))
        {
            journal.learn(&pod.uid, &self.aim.revision.fingerprint);
        }
    }

    pub fn next_step(&self, seen: &Observation, journal: &Journal) -> Step {
        if seen.pods.is_none() {
            return Step::Wait(Waiting::Runtime);
        }
        let field = self.field(seen, journal);
        if !self.rules.wait {
            let renewal = field.wanted.and_then(|(pod, _)| self.renewal(pod, seen));
            return renewal.unwrap_or(Step::Conclude);
        }
        (self.crash_verdict())
            .or_else(|| self.rival_removal(&field, seen))
            .or_else(|| field.wanted.and_then(|(pod, origin)| self.advance(pod, origin, &field, seen)))
            .unwrap_or_else(|| self.await_start(&field, seen))
    }

    pub fn took(&mut self, step: &Step, answer: Answer, seen: &Observation, now: Time) {
        match (step, answer) {
            (Step::Probe(ids), Answer::Yes) => {
                let unbroken = self.passing.take().filter(|passing| passing.ids == *ids);
                let since = unbroken.map_or_else(|| self.trusted_since(ids, seen), |passing| passing.since);
                self.passing = Some(Passing { ids: ids.clone(), since, until: now });
            }
            (Step::Probe(_), _) => self.passing = None,
            (Step::Diagnose, Answer::Yes) => self.exits_explained = self.exits.len(),
            (Step::Diagnose, _) => self.is_to_blame = true,
            (Step::RestartKubelet, _) => self.restarted_kubelet = seen.kubelet.map(|kubelet| kubelet.pid),
            (Step::Retire(..), _) => (self.owes_nudge, self.last_activity) = (true, now),
            (Step::StopSandboxes(_), _) => (self.owes_nudge, self.last_activity) = (false, now),
            _ => {}
        }
    }

    fn field<'a>(&self, seen: &'a Observation, journal: &Journal) -> Field<'a> {
        let mut pods = ranked(seen, &self.aim.revision.fingerprint, journal);
        let wanted = pods
            .iter()
            .rposition(|(pod, origin)| *origin >= Origin::Probable || self.adopted.as_ref() == Some(&pod.uid))
            .map(|position| pods.remove(position));
        Field { wanted, rivals: pods }
    }

    fn crash_verdict(&self) -> Option<Step> {
        let exits_of = |name: &str| self.exits.values().filter(|exit| exit.name == name).count();
        let is_looping = self.exits.values().any(|exit| exits_of(&exit.name) >= FATAL_EXITS);
        if !is_looping || self.exits.len() == self.exits_explained {
            return None;
        }
        let may_be_excused = self.aim.is_patient && !self.is_to_blame;
        Some(if may_be_excused { Step::Diagnose } else { Step::GiveUp(Fault::CrashLoop) })
    }

    /// A rival is stopped only once the kubelet has shown that it will run the wanted pod.
    fn rival_removal(&self, field: &Field, seen: &Observation) -> Option<Step> {
        let begun_at = self.begun_at.filter(|_| field.wanted.is_some())?;
        if field.rivals.is_empty() {
            return None;
        }
        let running = field.running_rivals();
        if running.is_empty() {
            let sandboxes = field.rivals.iter().flat_map(|(pod, _)| pod.ready_sandboxes.clone());
            return Some(Step::StopSandboxes(sandboxes.collect()));
        }
        if !self.has_kubelet(seen) {
            return Some(self.await_kubelet());
        }
        // A kubelet before 1.22 starts the new pod while it stops the old, and is left to finish.
        let is_left_to_us = self.has_restarted_kubelet() || self.kubelet_stops_nothing(seen);
        Some(if is_left_to_us || seen.now >= begun_at + self.aim.rival_grace + REACTION {
            Step::Stop(running, self.aim.rival_grace)
        } else {
            Step::Wait(Waiting::Stopping)
        })
    }

    /// The next step for a pod from the wanted manifest, unless it is the kubelet's turn.
    fn advance(&self, pod: &Pod, origin: Origin, field: &Field, seen: &Observation) -> Option<Step> {
        let is_settling = self.is_settling(pod, origin, seen);
        if is_settling && origin == Origin::Probable {
            return Some(Step::Wait(Waiting::Settling));
        }
        if let Some(step) = self.renewal(pod, seen) {
            return Some(step);
        }
        if let Some(running) = self.complete_set(pod) {
            return Some(if is_settling { Step::Wait(Waiting::Settling) } else { self.proof(running) });
        }
        if !self.aim.needs_health && self.begun_at.is_some() && field.rivals.is_empty() {
            return Some(Step::Conclude);
        }
        if !self.has_kubelet(seen) {
            return None;
        }
        self.retry(pod, seen)
    }

    /// Ends the containers that a restart is to replace.
    fn renewal(&self, pod: &Pod, seen: &Observation) -> Option<Step> {
        let is_old = |container: &&Container| self.aim.renews && self.inherited.contains(&container.id);
        let running = ids(pod.running().filter(is_old));
        if running.is_empty() {
            return None;
        }
        if !self.has_kubelet(seen) {
            return Some(self.await_kubelet());
        }
        let exited = ids(pod.containers.iter().filter(is_old).filter(|container| self.has_failed(container)));
        Some(Step::Retire(if exited.is_empty() { running } else { exited }, self.aim.revision.grace))
    }

    /// The running containers, if they are all that the manifest asks for.
    fn complete_set(&self, pod: &Pod) -> Option<Vec<String>> {
        let is_done = |container: &Container| {
            let is_stale = self.aim.renews && self.inherited.contains(&container.id);
            container.has_exited() && !self.has_failed(container) && !is_stale
        };
        let mut running = Vec::new();
        for name in &self.aim.revision.containers {
            let named = || pod.containers.iter().filter(|container| container.name == *name);
            match named().find(|container| container.is_running()) {
                Some(container) => running.push(container.id.clone()),
                None if named().any(is_done) => {}
                None => return None,
            }
        }
        Some(running)
    }

    fn proof(&self, running: Vec<String>) -> Step {
        let is_stable = self.passing.as_ref().is_some_and(|passing| {
            passing.ids == running && passing.until >= passing.since + self.rules.stable_for
        });
        if is_stable || !self.aim.needs_health { Step::Conclude } else { Step::Probe(running) }
    }

    /// Clears the kubelet's back-off from a pod that lacks a container.
    fn retry(&self, pod: &Pod, seen: &Observation) -> Option<Step> {
        let is_up = |name: &str| pod.containers.iter().any(|other| other.name == name && !other.has_exited());
        let is_spent = |container: &Container| {
            let is_stale = self.aim.renews && self.inherited.contains(&container.id);
            self.has_failed(container) || is_stale && self.aim.revision.containers.contains(&container.name)
        };
        let spent: Vec<_> = pod
            .containers
            .iter()
            .filter(|container| is_spent(container) && !is_up(&container.name))
            .collect();
        let is_fresh = |container: &&Container| {
            self.exits.get(&container.id).is_some_and(|exit| seen.now < exit.seen_at + RETRY_PAUSE)
        };
        if spent.iter().any(is_fresh) {
            return Some(Step::Wait(Waiting::Crashed));
        }
        if !spent.is_empty() {
            return Some(Step::Retire(ids(spent), Duration::ZERO));
        }
        let is_idle = pod.containers.iter().all(Container::has_exited);
        // A run that was killed may have removed containers too.
        let may_back_off =
            self.owes_nudge || pod.ready_sandboxes.iter().any(|id| self.inherited.contains(id));
        if is_idle && may_back_off && seen.now >= self.last_activity + NUDGE_AFTER {
            // A removal alone does not make the kubelet look at the pod again. This does.
            return Some(Step::StopSandboxes(pod.ready_sandboxes.clone()));
        }
        let is_preparing = |container: &Container| {
            container.is_running() && !self.aim.revision.containers.contains(&container.name)
        };
        pod.containers.iter().any(is_preparing).then_some(Step::Wait(Waiting::Starting))
    }

    fn await_start(&self, field: &Field, seen: &Observation) -> Step {
        if !self.has_kubelet(seen) {
            self.await_kubelet()
        } else if seen.now < self.last_activity + self.patience(field, seen) {
            Step::Wait(if self.exits.is_empty() { Waiting::Start } else { Waiting::Crashed })
        } else if self.has_restarted_kubelet() {
            Step::GiveUp(Fault::Stuck(Stuck::DespiteRestart))
        } else if self.rules.may_restart_kubelet {
            Step::RestartKubelet
        } else {
            Step::GiveUp(Fault::Stuck(Stuck::RestartForbidden))
        }
    }

    fn await_kubelet(&self) -> Step {
        Step::Wait(if self.has_restarted_kubelet() { Waiting::KubeletReturn } else { Waiting::Kubelet })
    }

    /// How long nothing may happen before the kubelet counts as stuck.
    fn patience(&self, field: &Field, seen: &Observation) -> Duration {
        let is_blocked = field.wanted.is_none() && !field.rivals.is_empty();
        if self.has_restarted_kubelet() || self.kubelet_stopped_rival {
            SLOW_START
        } else if is_blocked && self.rules.may_restart_kubelet && self.kubelet_stops_nothing(seen) {
            REACTION
        } else if field.running_rivals().is_empty() {
            self.rules.rescan + REACTION
        } else {
            self.rules.rescan + REACTION + self.aim.rival_grace
        }
    }

    /// A doubtful pod that a kubelet in working order has left alone: it sees no difference.
    fn adoptable<'a>(&mut self, seen: &'a Observation, journal: &Journal) -> Option<&'a Pod> {
        let field = self.field(seen, journal);
        let (pod, _) = field.rivals.iter().rfind(|(_, origin)| *origin == Origin::Doubtful)?;
        let has_read_manifest = self.has_restarted_kubelet() || seen.contact() == Contact::Reached;
        let has_had_time = seen.now >= self.last_activity + self.patience(&field, seen);
        if field.wanted.is_some() || !has_read_manifest || !has_had_time {
            return None;
        }
        self.last_activity = seen.now;
        Some(pod)
    }

    /// Whether the kubelet may be stopping containers that are older than the file, or be about to.
    fn is_settling(&self, pod: &Pod, origin: Origin, seen: &Observation) -> bool {
        let Some(file) = &seen.manifest else { return false };
        let notice = if origin == Origin::Probable { self.rules.rescan } else { Duration::ZERO };
        self.has_kubelet(seen)
            && !self.kubelet_stops_nothing(seen)
            && pod.running().any(|container| container.created < file.changed)
            && (file.changed..file.changed + notice + self.aim.revision.grace + REACTION).contains(&seen.now)
    }

    fn kubelet_stops_nothing(&self, seen: &Observation) -> bool {
        match seen.contact() {
            Contact::Never => true,
            Contact::Reached => false,
            Contact::Unknown => self.aim.was_stuck,
        }
    }

    /// The kubelet that was told to restart does not count.
    fn has_kubelet(&self, seen: &Observation) -> bool {
        seen.kubelet.is_some_and(|kubelet| Some(kubelet.pid) != self.restarted_kubelet)
    }

    fn has_failed(&self, container: &Container) -> bool {
        let revision = &self.aim.revision;
        match container.state {
            State::Exited(0) => !revision.may_complete && revision.containers.contains(&container.name),
            State::Exited(_) => true,
            State::Starting | State::Running => false,
        }
    }

    /// Containers that were up before the launch have that time to their credit.
    fn trusted_since(&self, ids: &[String], seen: &Observation) -> Time {
        let since = |container: &Container| match self.inherited.contains(&container.id) {
            true => container.created.min(seen.now),
            false => seen.now,
        };
        seen.containers().filter(|container| ids.contains(&container.id)).map(since).max().unwrap_or(seen.now)
    }
}

/// The UIDs of live pods, and the IDs of their sandboxes and of containers that have not exited.
fn whatever_is_up(pods: &[Pod]) -> BTreeSet<String> {
    let of_pod = |pod: &Pod| {
        let containers = ids(pod.containers.iter().filter(|container| !container.has_exited()));
        [vec![pod.uid.clone()], pod.ready_sandboxes.clone(), containers].concat()
    };
    pods.iter().filter(|pod| pod.is_live()).flat_map(of_pod).collect()
}
