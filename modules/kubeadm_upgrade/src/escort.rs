//! Watching a master's pods while kubeadm replaces them, to keep its API's outage short.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use node::hurry::{self, Hurry};
use node::manifest::Manifest;
use node::runtime::{Container, Runtime, State};
use node::settings::Settings;
use node::{Component, sockets};

use crate::site::Site;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// The kubelet turns to a replacement within 15 s of the old pod's end. An API server that is ended sooner is back by
/// then, and hangs its calls as before.
const KUBELET_TURNS_TO_IT: Duration = Duration::from_secs(16);
/// One exit may be bad luck, and the kubelet's first retry comes at once.
const FATAL_EXITS: usize = 3;

struct Escort<'a> {
    site: &'a Site<'a>,
    runtime: Runtime,
    api: Manifest,
    /// The UIDs of the pods that were there before kubeadm.
    old_pods: BTreeSet<String>,
    hurry: Hurry,
    /// The API's containers that have been seen to listen. One that is still starting has not closed.
    listened: BTreeSet<String>,
    /// Whether the API server has nothing but this host's etcd member, and has not yet been ended for its sake.
    may_end_for_etcd: bool,
    etcd_gone_since: Option<Instant>,
    exits: BTreeSet<String>,
}

/// Returns only when the new API server keeps crashing, which kubeadm would watch for five minutes.
pub async fn until_api_crashes(site: &Site<'_>) {
    let Some(mut escort) = Escort::new(site).await else { return std::future::pending().await };
    while escort.exits.len() < FATAL_EXITS {
        if let Ok(containers) = escort.runtime.containers().await {
            escort.look(&containers).await;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

impl<'a> Escort<'a> {
    async fn new(site: &'a Site<'a>) -> Option<Self> {
        let (api, kubelet) = (site.manifest(Component::Api)?, &site.host.kubelet);
        let runtime = Runtime::detect(kubelet).await.ok()?;
        let settings = Settings::read(&api);
        Some(Self {
            old_pods: runtime
                .containers()
                .await
                .ok()?
                .into_iter()
                .map(|container| container.pod_uid)
                .collect(),
            hurry: Hurry::decide(&[&api], &[], kubelet).await,
            may_end_for_etcd: hurry::drain_time(settings.iter()).is_some()
                && settings.list("etcd-servers").count() == 1,
            etcd_gone_since: None,
            listened: BTreeSet::new(),
            exits: BTreeSet::new(),
            site,
            runtime,
            api,
        })
    }

    async fn look(&mut self, containers: &[Container]) {
        let of_pod = |name: String| {
            Vec::from_iter(
                containers.iter().filter(|it| it.pod_name == name && it.namespace == "kube-system"),
            )
        };
        let node = &self.site.host.kubelet.node_name;
        let etcd = self.site.manifest(Component::Etcd).map(|etcd| of_pod(etcd.pod_name(node)));
        let etcd_runs = etcd.is_none_or(|etcd| etcd.iter().any(|it| it.state == State::Running));
        self.etcd_gone_since = (!etcd_runs).then(|| self.etcd_gone_since.unwrap_or_else(Instant::now));
        for container in of_pod(self.api.pod_name(node)) {
            let (id, is_old) = (&container.id, self.old_pods.contains(&container.pod_uid));
            match container.state {
                State::Exited if !is_old && etcd_runs => drop(self.exits.insert(id.clone())),
                State::Running if is_old => self.hasten(id).await,
                _ => {}
            }
        }
    }

    async fn hasten(&mut self, id: &str) {
        // Before the kubelet starts the new etcd it calls the API, which hangs without one. A closed port fails at once.
        let holds_etcd_up = self.etcd_gone_since.is_some_and(|since| since.elapsed() >= KUBELET_TURNS_TO_IT);
        if holds_etcd_up && self.may_end_for_etcd && self.is_replaced(Component::Etcd) {
            self.may_end_for_etcd = false;
            self.end(id, "ending it, so that the kubelet goes on to the new etcd").await;
        } else if !self.listened.contains(id) {
            self.listened.extend((sockets::container_listens(id) == Some(true)).then(|| id.to_owned()));
        } else if self.is_replaced(Component::Api) && self.hurry.is_drained(id) {
            self.end(id, "ending it, as it has closed").await;
        }
    }

    async fn end(&self, id: &str, why: &str) {
        self.site.run.progress(&self.api.name, why);
        if let Err(error) = self.runtime.stop(id, Duration::ZERO).await {
            log::debug!("it is left to the kubelet: {error}");
        }
    }

    fn is_replaced(&self, component: Component) -> bool {
        let old = self.site.host.manifests.of(component);
        old.is_some_and(|old| std::fs::read(&old.path).is_ok_and(|bytes| bytes != old.bytes))
    }
}
