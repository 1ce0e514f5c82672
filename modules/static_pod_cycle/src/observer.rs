//! Looks at one pod through the runtime, the watched directory and the kubelet's process.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use node::hurry::Hurry;
use node::kubelet::{ApiContact, Kubelet, PodIdentity};
use node::manifest::{ContainerSpec, Manifest};
use node::runtime::{self, ContainerStatus, Runtime, RuntimeError, Sandbox};
use task::Deadline;

use crate::context::Context;
use crate::decide::{self, Contact, Observation, Pod, State, Time};
use crate::files::PodFiles;
use crate::fingerprint::Digest;
use crate::kubelet_log::KubeletLog;
use crate::matching;
use crate::selection::Document;

/// When the kubelet read the manifest.
const READ_AT_ANNOTATION: &str = "kubernetes.io/config.seen";

pub struct Observer<'a> {
    context: &'a Context<'a>,
    pub files: PodFiles,
    /// The manifests that a pod may be from, the wanted one first.
    documents: Vec<Document>,
    image_ids: BTreeMap<String, Option<String>>,
    /// The containers of the last look, by ID.
    pub containers: BTreeMap<String, (runtime::Container, ContainerStatus)>,
    pub kubelet: Kubelet,
    pub log: KubeletLog,
    pod_name: Option<String>,
    pub hurry: Option<Hurry>,
    pub runtime_error: Option<RuntimeError>,
}

impl<'a> Observer<'a> {
    pub fn new(context: &'a Context<'a>, files: PodFiles, documents: Vec<Document>) -> Self {
        Self {
            context,
            files,
            documents,
            image_ids: BTreeMap::new(),
            containers: BTreeMap::new(),
            kubelet: context.kubelet.clone(),
            log: KubeletLog::default(),
            pod_name: None,
            hurry: None,
            runtime_error: None,
        }
    }

    pub async fn observe(&mut self, limit: Deadline) -> Observation {
        let after = limit.remaining();
        let mut pods =
            limit.bound(self.pods()).await.unwrap_or(Err(RuntimeError::Timeout { call: "a list", after }));
        self.runtime_error = pods.as_ref().err().cloned();
        if let Some(hurry) = &mut self.hurry {
            for container in pods.iter_mut().flatten().flat_map(|pod| &mut pod.containers) {
                container.is_drained = container.is_running() && hurry.is_drained(&container.id);
            }
        }
        let kubelet = self.serving_kubelet();
        Observation {
            now: self.context.clock.now(),
            manifest: self.files.manifest_state(),
            pods: pods.ok(),
            kubelet,
            events: self.log.events().map(Vec::from),
        }
    }

    /// Learns, for the next observations, what the kubelet has logged.
    pub async fn read_log(&mut self) {
        let manifest = &self.documents[0].manifest;
        // The runtime knows the name where a cloud provider has named the node.
        let listed = self.containers.values().next().map(|(container, _)| container.pod_name.clone());
        self.pod_name = listed.or(self.pod_name.take());
        let pod = PodIdentity {
            namespace: manifest.namespace.clone(),
            name: self.pod_name.clone().unwrap_or_else(|| manifest.pod_name(&self.context.kubelet.node_name)),
            file: self.files.watched.clone(),
        };
        self.log.read_on(&self.kubelet, &pod).await;
    }

    /// Learns, once and before the pod stops, whether its containers may be ended early.
    pub async fn consider_hurry(&mut self) {
        if self.hurry.is_none() && self.context.options.grace_period.is_none() {
            let manifests: Vec<_> = self.documents.iter().map(|document| &document.manifest).collect();
            let running =
                self.containers.values().filter(|(_, status)| status.state == runtime::State::Running);
            let commands: Vec<_> = running.filter_map(|(_, status)| status.command.as_deref()).collect();
            self.hurry = Some(Hurry::decide(&manifests, &commands, self.context.kubelet).await);
        }
    }

    /// The manifest that this observation found in the watched directory, else the wanted one.
    pub fn document(&self, seen: &Observation) -> &Document {
        let is_watched =
            |it: &&Document| seen.manifest.as_ref().is_some_and(|file| file.digest == Digest::of(&it.bytes));
        self.documents.iter().find(is_watched).unwrap_or(&self.documents[0])
    }

    /// These containers of the last look, as the runtime lists them.
    pub fn listed(&self, ids: &[String]) -> Vec<runtime::Container> {
        ids.iter().filter_map(|id| self.containers.get(id)).map(|(container, _)| container.clone()).collect()
    }

    /// How long a container of the last look ran, if it has ended.
    pub fn lifetime(&self, id: &str) -> Option<Duration> {
        let (_, status) =
            self.containers.get(id).filter(|(_, status)| status.state == runtime::State::Exited)?;
        status.finished?.duration_since(status.created).try_into().ok()
    }

    fn runtime(&self) -> &'a Runtime {
        &self.context.runtime
    }

    fn serving_kubelet(&mut self) -> Option<decide::Kubelet> {
        let (found, is_serving) = self.context.kubelet_now();
        if found.process != self.kubelet.process {
            self.log = KubeletLog::default();
        }
        self.kubelet = found;
        let contact = match self.log.contact {
            ApiContact::Never { .. } => Contact::Never,
            ApiContact::Reached => Contact::Reached,
            ApiContact::Unknown => Contact::Unknown,
        };
        let process = self.kubelet.process.as_ref().filter(|_| is_serving)?;
        Some(decide::Kubelet { pid: process.pid, contact })
    }

    async fn pods(&mut self) -> runtime::Result<Vec<Pod>> {
        for image in self.documents.iter().flat_map(|document| document.manifest.images()) {
            if !self.image_ids.contains_key(image) {
                // A name that the runtime cannot parse is the name of no image.
                let id = self.context.runtime.image_id(image).await.unwrap_or_default();
                self.image_ids.insert(image.into(), id);
            }
        }
        let all = self.runtime().static_sandboxes().await?;
        let sandboxes = self.context.sandboxes_of(&self.documents[0].manifest, &all);
        let uids: BTreeSet<_> = sandboxes.iter().map(|sandbox| &sandbox.pod_uid).collect();
        let mut containers = BTreeMap::new();
        for uid in &uids {
            for container in self.runtime().pod_containers(uid).await? {
                if let Some(status) = self.status(&container).await? {
                    containers.insert(container.id.clone(), (container, status));
                }
            }
        }
        self.containers = containers;
        let pod = |uid: &&String| {
            self.pod(uid, sandboxes.iter().copied().filter(|it| it.pod_uid == **uid).collect())
        };
        Ok(uids.iter().map(pod).collect())
    }

    /// `None` for a container that has just been removed.
    async fn status(&self, container: &runtime::Container) -> runtime::Result<Option<ContainerStatus>> {
        match self.containers.get(&container.id) {
            Some((_, status)) if status.state == container.state => Ok(Some(status.clone())),
            _ => match self.runtime().status(&container.id).await {
                Err(RuntimeError::NotFound(_)) => Ok(None),
                status => status.map(Some),
            },
        }
    }

    fn pod(&self, uid: &str, sandboxes: Vec<&Sandbox>) -> Pod {
        let containers: Vec<_> =
            self.containers.values().filter(|(container, _)| container.pod_uid == uid).collect();
        let resembles = |Document { manifest, .. }: &&Document| {
            // A pod with its own UID keeps its sandbox, old labels and all.
            let keeps_sandbox = manifest.document["metadata"]["uid"] == uid;
            (keeps_sandbox || sandboxes.iter().all(|sandbox| matching::sandbox_resembles(manifest, sandbox)))
                && containers.iter().filter(|(_, status)| status.state == runtime::State::Running).all(
                    |(container, status)| {
                        spec_named(manifest, &container.name).is_some_and(|spec| {
                            let image_id = self.image_ids.get(&spec.image).and_then(Option::as_deref);
                            matching::container_resembles(spec, image_id, status)
                        })
                    },
                )
        };
        Pod {
            uid: uid.into(),
            read_at: sandboxes.iter().map(|sandbox| read_at(sandbox)).max().unwrap_or_default(),
            resembles: self
                .documents
                .iter()
                .filter(resembles)
                .map(|document| Digest::of(&document.bytes))
                .collect(),
            ready_sandboxes: sandboxes
                .iter()
                .filter(|sandbox| sandbox.ready)
                .map(|sandbox| sandbox.id.clone())
                .collect(),
            containers: containers.iter().map(|(container, status)| observed(container, status)).collect(),
        }
    }
}

fn spec_named<'a>(manifest: &'a Manifest, name: &str) -> Option<&'a ContainerSpec> {
    manifest.containers.iter().chain(&manifest.init_containers).find(|spec| spec.name == name)
}

fn observed(container: &runtime::Container, status: &ContainerStatus) -> decide::Container {
    let state = match status.state {
        runtime::State::Running => State::Running,
        runtime::State::Exited => State::Exited(status.exit_code),
        runtime::State::Created | runtime::State::Unknown => State::Starting,
    };
    decide::Container {
        id: container.id.clone(),
        name: container.name.clone(),
        sandbox: container.sandbox_id.clone(),
        state,
        created: time(status.created),
        is_drained: false,
    }
}

fn read_at(sandbox: &Sandbox) -> Time {
    let annotation = sandbox.annotations.get(READ_AT_ANNOTATION);
    time(annotation.and_then(|text| text.parse().ok()).unwrap_or(sandbox.created))
}

fn time(timestamp: Timestamp) -> Time {
    timestamp.as_duration().try_into().unwrap_or_default()
}
