//! Getting the manifest in the watched folder to run, and proving that it does: what is remembered
//! from one look to the next.

mod next;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::observation::ids;
use super::origin::ranked;
use super::{Answer, Container, Observation, Origin, Pod, Revision, Rules, State, Step, Time};
use crate::journal::Journal;

/// A kubelet that acts on a changed file at all has done so by now: it uses inotify.
pub(super) const REACTION: Duration = Duration::from_secs(5);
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
    /// Whether giving up before the deadline would bring another manifest's pod back.
    pub has_way_back: bool,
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
    nudges: u32,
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
            nudges: 0,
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
            for container in pod.housed() {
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
            (Step::StopSandboxes(_), _) => {
                self.nudges += u32::from(seen.pods().iter().filter(|pod| pod.is_live()).count() == 1);
                (self.owes_nudge, self.last_activity) = (false, now);
            }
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

    /// A doubtful pod that a restarted kubelet has left alone: it sees no difference.
    fn adoptable<'a>(&mut self, seen: &'a Observation, journal: &Journal) -> Option<&'a Pod> {
        let field = self.field(seen, journal);
        let (pod, _) = field.rivals.iter().rfind(|(_, origin)| *origin == Origin::Doubtful)?;
        // A kubelet without a rescan also leaves the pod alone when it rejects the new file.
        let has_read_manifest = self.has_restarted_kubelet();
        let has_had_time = seen.now >= self.last_activity + self.patience(&field, seen);
        if field.wanted.is_some() || !has_read_manifest || !has_had_time {
            return None;
        }
        self.last_activity = seen.now;
        Some(pod)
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
