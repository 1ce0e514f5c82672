//! Whether a pod's running containers are as alive and ready as their owners would say.

mod member;

use std::collections::BTreeSet;
use std::time::Duration;

use etcd::Standing;
use futures_util::future::join_all;
use jiff::Timestamp;
use node::etcd_access::DEFAULT_QUOTA;
use node::manifest::{ContainerSpec, Manifest};
use node::probe::{self, Kind, ProbeError, Reply};
use node::runtime::Container;
use node::settings::Settings;

use self::member::{Circumstances, FailedProbe, Proof};
use crate::context::Context;
use crate::quorum::{QuorumGuard, member_of};

/// Why a pod does not count as started.
#[derive(Clone, Debug)]
pub struct Unready {
    pub container_id: String,
    pub problem: String,
    /// Whether the containers from before the change gave the same answers to the same probes.
    pub is_as_before: bool,
}

/// One for each pod of a run.
pub struct Prover<'a> {
    context: &'a Context<'a>,
    /// The manifest from before the change. What it already had is not the change's doing.
    earlier: Option<Manifest>,
    was_healthy: bool,
    /// The probes that the old containers failed, by container ID.
    failed_before: Vec<(String, ProbeError)>,
    /// The containers whose startup probe has passed, and is not run again.
    started: BTreeSet<String>,
    /// The probes that failed at the last look.
    failed: Vec<(String, ProbeError)>,
    /// What the last look found, if it passed.
    proof: Option<Proof>,
}

impl<'a> Prover<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            earlier: None,
            was_healthy: false,
            failed_before: Vec::new(),
            started: BTreeSet::new(),
            failed: Vec::new(),
            proof: None,
        }
    }

    /// Names the manifest that is being replaced, in this run or in one that did not finish.
    pub fn replacing(self, earlier: Option<Manifest>) -> Self {
        Self { earlier, ..self }
    }

    /// Whether the containers that run before a change are healthy.
    pub async fn baseline(&mut self, manifest: &Manifest, containers: &[Container]) -> bool {
        // One lost probe must not cost the last good manifest its name.
        if self.prove(manifest, containers, None).await.is_err() {
            self.prove(manifest, containers, None).await.ok();
        }
        self.was_healthy = self.proof.take().is_some_and(|proof| !proof.awaits_peers);
        if self.earlier.as_ref() == Some(manifest) {
            self.failed_before = std::mem::take(&mut self.failed);
        }
        if self.was_healthy {
            self.earlier = Some(manifest.clone());
        }
        self.was_healthy
    }

    /// One look. `quorum` is the guard under which the pod was stopped, if it was.
    pub async fn prove(
        &mut self,
        manifest: &Manifest,
        containers: &[Container],
        quorum: Option<&QuorumGuard<'_>>,
    ) -> Result<(), Unready> {
        self.proof = None;
        self.proof = Some(match containers.first().filter(|_| manifest.holds_etcd()) {
            Some(first) => {
                let holds_lock = quorum.is_some_and(QuorumGuard::holds_lock);
                let proof = self.prove_member(manifest, containers, holds_lock).await;
                let suspect = self.failed.first().map_or(&first.id, |(id, _)| id);
                proof.map_err(|problem| Unready {
                    container_id: suspect.clone(),
                    problem,
                    is_as_before: false,
                })?
            }
            None => {
                self.run_probes(manifest, containers).await;
                self.first_failure(containers).map_or(Ok(Proof::default()), Err)?
            }
        });
        Ok(())
    }

    /// Gives the warnings of the last look, if it passed. Returns whether the pod is an etcd member
    /// that has done all it can, and waits for the others to start.
    pub fn conclude(&self) -> bool {
        let Some(proof) = &self.proof else { return false };
        proof.warnings.iter().for_each(|warning| self.context.run.warn(warning));
        proof.awaits_peers
    }

    fn first_failure(&self, containers: &[Container]) -> Option<Unready> {
        let (id, error) = self.failed.first()?;
        let failed_so_before = |(new, now): &(String, ProbeError)| {
            self.failed_before.iter().any(|(old, before)| old != new && is_same_answer(before, now))
        };
        let is_as_before = self.failed.iter().all(failed_so_before);
        let aside = if is_as_before { ". It failed just so before the change" } else { "" };
        let one_of_several = containers.iter().find(|it| it.id == *id && containers.len() > 1);
        let place = one_of_several.map(|it| format!("container {}: ", it.name)).unwrap_or_default();
        Some(Unready { container_id: id.clone(), problem: format!("{place}{error}{aside}"), is_as_before })
    }

    async fn prove_member(
        &mut self,
        manifest: &Manifest,
        containers: &[Container],
        holds_lock: bool,
    ) -> Result<Proof, String> {
        let mut member = member_of(manifest);
        let standing = member.standing().await;
        self.failed.clear();
        if !matches!(standing, Standing::Outside(_)) {
            self.run_probes(manifest, containers).await;
        }
        let asks_peers = !self.failed.is_empty() && matches!(standing, Standing::Joined { .. });
        let cluster = if asks_peers { Some(member.cluster_health().await) } else { None };
        let failed = self.failed.iter().map(|(id, error)| {
            let container = containers.iter().find(|container| container.id == *id);
            let action =
                |manifest: &Manifest| Some(error.kind.of(spec_of(manifest, container?)?)?.action.clone());
            let is_changed = self.earlier.as_ref().is_some_and(|earlier| action(earlier) != action(manifest));
            FailedProbe { error: error.clone(), is_changed }
        });
        member::judge(&Circumstances {
            standing,
            failed: failed.collect(),
            cluster,
            age: containers.iter().map(age).min().unwrap_or_default(),
            holds_lock,
            was_healthy: self.was_healthy,
            has_lower_quota: self.earlier.as_ref().is_some_and(|earlier| quota(manifest) < quota(earlier)),
        })
    }

    async fn run_probes(&mut self, manifest: &Manifest, containers: &[Container]) {
        let probe = async |container: &Container| {
            let Some(spec) = spec_of(manifest, container) else { return Vec::new() };
            let is_started = self.started.contains(&container.id)
                || age(container) > self.context.run.elapsed()
                    && probe::has_outlived_startup(manifest, spec, container).await;
            probe::each(&self.context.runtime, manifest, spec, container, is_started).await
        };
        let outcomes = join_all(containers.iter().map(probe)).await;
        self.failed.clear();
        for (container, outcomes) in containers.iter().zip(outcomes) {
            let errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
            if errors.iter().all(|error| error.kind != Kind::Startup) {
                self.started.insert(container.id.clone());
            }
            self.failed.extend(errors.into_iter().map(|error| (container.id.clone(), error)));
        }
    }
}

/// No answer at all may have any reason. A command's words often hold a time; a health page's name its checks.
fn is_same_answer(before: &ProbeError, now: &ProbeError) -> bool {
    match now.reply {
        Reply::None => false,
        Reply::ExitCode(_) => (before.kind, &before.asked, before.reply) == (now.kind, &now.asked, now.reply),
        Reply::Status(_) | Reply::Timeout | Reply::Hung => before == now,
    }
}

fn spec_of<'a>(manifest: &'a Manifest, container: &Container) -> Option<&'a ContainerSpec> {
    manifest.containers.iter().chain(&manifest.init_containers).find(|spec| spec.name == container.name)
}

fn age(container: &Container) -> Duration {
    Timestamp::now().duration_since(container.created).try_into().unwrap_or_default()
}

/// An unreadable value counts as the default, lest it pass for no limit.
fn quota(manifest: &Manifest) -> u64 {
    Settings::read(manifest).etcd_quota().unwrap_or(Some(DEFAULT_QUOTA)).unwrap_or(u64::MAX)
}
