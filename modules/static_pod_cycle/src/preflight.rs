//! Before anything is stopped: whether it can come back.

use node::manifest::Manifest;
use node::manifest::flag_files::{self, Running};
use node::manifest::{Obstacle, volumes};
use node::runtime::pull::{Need, Puller};
use task::{Cause, Deadline, Failure};

use crate::context::Context;
use crate::decide::Observation;
use crate::job::Job;
use crate::options::Goal;
use crate::proof::Prover;

/// Returns the deadline, moved by the time that pulls took.
pub async fn check(jobs: &[Job<'_>], context: &Context<'_>, deadline: Deadline) -> Result<Deadline, Failure> {
    let (options, run) = (context.options, context.run);
    let puller =
        Puller { runtime: &context.runtime, kubelet: context.kubelet, options: options.pulling(), run };
    let mut needs = Vec::new();
    for job in jobs {
        let pod = Pod { seen: job.look(context, deadline).await?, job, context, puller: &puller, deadline };
        needs.extend(pod.check().await?);
    }
    if !needs.is_empty() {
        match context.runtime.sandbox_image(context.kubelet).await.unwrap_or_default() {
            Some(image) => needs.push(Need::present(image)),
            None => run.note("the sandbox image is not known, so only extra_images can check it"),
        }
    }
    needs.extend(options.extra_images.iter().map(Need::present));
    puller.provide(needs, deadline).await
}

struct Pod<'a> {
    job: &'a Job<'a>,
    context: &'a Context<'a>,
    puller: &'a Puller<'a>,
    seen: Observation,
    deadline: Deadline,
}

impl Pod<'_> {
    /// Returns the images that must be there for this pod to start, now or after it has been stopped.
    async fn check(&self) -> Result<Vec<Need>, Failure> {
        let (target, goal) = (self.job.target, self.context.options.goal);
        let (runs, is_settled) = (self.seen.anything_runs(), self.job.running_alone(&self.seen).is_some());
        let mut needs: Vec<_> = Need::of(&target.wanted.manifest).collect();
        match goal {
            Goal::Interrupted => needs.clear(),
            Goal::Stopped if !runs => needs.clear(),
            Goal::Started if is_settled && !target.is_replaced() => needs.clear(),
            // Stopping a pod that is broken loses nothing, and may be the first step of its repair.
            Goal::Stopped => {
                let obstacles = self.obstacles().await;
                let is_at_risk = obstacles.iter().any(|obstacle| obstacle.is_certain)
                    || needs.iter().any(|need| need.is_always_pulled);
                let may_refuse = is_at_risk && !self.is_overruled() && self.works().await;
                self.report(obstacles, may_refuse)?;
                needs.iter_mut().for_each(|need| need.is_always_pulled &= may_refuse);
            }
            Goal::Started | Goal::Restarted => {
                // A refusal would keep an unfinished change from being rolled back.
                let restarts = goal == Goal::Restarted && (is_settled || self.job.saved.is_none());
                let stops = runs && (target.is_replaced() || restarts);
                self.report(self.obstacles().await, stops && !self.is_overruled())?;
                if stops && target.is_replaced() {
                    needs.extend(self.check_rollback().await?);
                }
            }
        }
        Ok(needs)
    }

    async fn obstacles(&self) -> Vec<Obstacle> {
        let mut roots = Vec::new();
        for container in self.seen.containers().filter(|container| container.is_running()) {
            let pid = self.context.runtime.status(&container.id).await.ok().and_then(|status| status.pid);
            roots.extend(pid.map(|pid| (container.name.clone(), format!("/proc/{pid}/root").into())));
        }
        let running = Running { manifest: &self.job.target.running_manifest(), roots };
        let wanted = &self.job.target.wanted.manifest;
        [self.volume_obstacles(wanted), flag_files::obstacles(wanted, Some(&running))].concat()
    }

    fn volume_obstacles(&self, manifest: &Manifest) -> Vec<Obstacle> {
        volumes::obstacles(manifest, &self.context.kubelet.working_dir)
    }

    fn report(&self, obstacles: Vec<Obstacle>, may_refuse: bool) -> Result<(), Failure> {
        let name = self.job.target.name();
        let certain = obstacles.iter().filter(|obstacle| may_refuse && obstacle.is_certain);
        let problems: Vec<_> = certain.map(|obstacle| obstacle.problem.as_str()).collect();
        if !problems.is_empty() {
            let msg = format!(
                "{name} would not start again: {}. Nothing was stopped. Fix the path or the manifest's volumes, or \
                 set preflight to false.",
                task::text::excerpt(&problems.join("; "), 1000)
            );
            return Err(Failure::new(Cause::VolumeUnavailable, msg));
        }
        for Obstacle { problem, .. } in obstacles {
            self.context.run.warn(format!("{name} may not start: {problem}."));
        }
        Ok(())
    }

    /// Returns the pulls that show a way back to the old manifest. An image that is gone is not
    /// pulled unasked: its tag may have moved, and check mode could not tell how that would end.
    async fn check_rollback(&self) -> Result<Vec<Need>, Failure> {
        let (target, options, run) = (self.job.target, self.context.options, self.context.run);
        if options.rollback == Some(false) || !options.wait {
            return Ok(Vec::new());
        }
        let (old, name) = (target.running_manifest(), target.name());
        for Obstacle { problem, .. } in self.volume_obstacles(&old).iter().filter(|it| it.is_certain) {
            run.warn(format!("The old manifest of {name} would not start after a rollback: {problem}."));
        }
        let (mut gone, mut pulls) = (Vec::new(), Vec::new());
        for need in Need::of(&old) {
            let is_provided = target.wanted.manifest.images().contains(&need.image.as_str())
                || options.extra_images.contains(&need.image);
            if need.is_always_pulled {
                pulls.push(need);
            } else if !is_provided && self.puller.is_absent(&need.image, self.deadline).await? {
                gone.push(need.image);
            }
        }
        if gone.is_empty() && pulls.is_empty() {
            return Ok(pulls);
        }
        // Replacing a pod that is broken is the way out, with or without a way back.
        let may_refuse = !self.is_overruled() && self.works().await;
        if let Some(image) = gone.first() {
            let problem =
                format!("{name} could not be rolled back: its old image {image} is no longer on this host.");
            if may_refuse {
                let remedy = "Nothing was stopped. Name it in extra_images to have it pulled, or set rollback to false.";
                return Err(Failure::new(Cause::ImageUnavailable, format!("{problem} {remedy}")));
            }
            run.warn(problem);
        }
        Ok(if may_refuse { pulls } else { Vec::new() })
    }

    fn is_overruled(&self) -> bool {
        self.context.options.force || !self.context.options.preflight
    }

    /// Whether all its containers run and pass their probes.
    async fn works(&self) -> bool {
        let ids: Vec<_> = self.seen.containers().filter(|it| it.is_running()).map(|it| &it.id).collect();
        let manifest = self.job.target.running_manifest();
        // A runtime that does not answer is no sign that the pod is broken.
        let Ok(mut containers) = self.context.runtime.containers().await else { return true };
        containers.retain(|container| ids.contains(&&container.id));
        let runs = |name: &String| containers.iter().any(|container| container.name == *name);
        let passes = async || Prover::new(self.context).prove(&manifest, &containers, None).await.is_ok();
        // One lost probe must not switch the check off.
        manifest.containers.iter().all(|spec| runs(&spec.name))
            && self.deadline.bound(async { passes().await || passes().await }).await.unwrap_or(false)
    }
}
