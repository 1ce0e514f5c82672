//! This host's static pods and their state, for a person to read.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use etcd::Standing;
use futures_util::future::join_all;
use jiff::Timestamp;
use node::Overrides;
use node::kubelet::Kubelet;
use node::manifest::{Manifest, ManifestFile};
use node::runtime::retry;
use node::runtime::{Container, Runtime, Sandbox, State};
use serde::Serialize;
use task::{Deadline, Failure};

use crate::matching;
use crate::quorum::member_of;
use crate::selection::Inventory;

/// For all probes together, whatever timeouts their manifests give them.
const PROBE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, Default, Serialize)]
pub struct PodState {
    pub name: String,
    pub namespace: String,
    pub component: Option<String>,
    /// The file's path, in the watched or the parking directory. `None` for an orphan.
    pub manifest: Option<String>,
    /// `ready`, `unready` (a probe fails, or etcd has not joined), `unknown` (a probe has not answered
    /// yet), `down` (a container is missing), `stopped`, `stopping` (parked, but still running), `invalid`, or `orphaned` (running without a manifest).
    pub state: String,
    /// The IDs of its running containers.
    pub containers: Vec<String>,
    pub images: Vec<String>,
    /// When the youngest of them was created.
    pub started: Option<Timestamp>,
}

/// Changes nothing itself, but runs each probe once, and a probe may be a command.
pub async fn list(manifest_dir: Option<&Path>, endpoint: Option<&str>) -> Result<Vec<PodState>, Failure> {
    let kubelet =
        Kubelet::find(&Overrides { runtime_endpoint: endpoint.map(String::from), ..Overrides::default() });
    let Some(directory) = kubelet.directory(manifest_dir) else { return Ok(Vec::new()) };
    let inventory = Inventory::read(&directory)?;
    let look = async {
        let runtime = Runtime::detect(&kubelet).await?;
        Ok((runtime.static_sandboxes().await?, runtime.containers().await?, runtime))
    };
    let (sandboxes, containers, runtime) = match look.await {
        Err(_) if inventory.files.is_empty() => return Ok(Vec::new()),
        outcome => outcome.map_err(|error| retry::runtime_unreachable(&error))?,
    };

    let running = |sandboxes: &[&Sandbox]| -> Vec<&Container> {
        let is_its =
            |container: &&Container| sandboxes.iter().any(|sandbox| sandbox.pod_uid == container.pod_uid);
        containers.iter().filter(|container| container.state == State::Running).filter(is_its).collect()
    };
    let deadline = Deadline::after(PROBE_LIMIT);
    let pod_names = inventory.pod_names();
    let of = async |file: &ManifestFile| {
        let Some(manifest) = file.as_run() else {
            return (
                PodState { name: file.file_name(), state: "invalid".into(), ..of_file(file) },
                Vec::new(),
            );
        };
        let own = matching::sandboxes_of(&manifest, &sandboxes, &kubelet.node_name, &pod_names);
        let running = running(&own);
        let state = deadline.bound(state(&runtime, &manifest, inventory.is_parked(file), &running)).await;
        let pod = PodState {
            state: state.unwrap_or("unknown").into(),
            component: manifest.component_label().map(String::from),
            images: manifest.images().into_iter().map(String::from).collect(),
            name: manifest.name,
            namespace: manifest.namespace,
            ..of_file(file)
        };
        (with_containers(&running, pod), own)
    };
    let (mut pods, own): (Vec<_>, Vec<_>) =
        join_all(inventory.files.iter().map(of)).await.into_iter().unzip();
    let claimed: BTreeSet<_> = own.iter().flatten().map(|sandbox| &sandbox.pod_uid).collect();
    for sandbox in sandboxes.iter().filter(|sandbox| sandbox.ready && !claimed.contains(&sandbox.pod_uid)) {
        pods.push(with_containers(
            &running(&[sandbox]),
            PodState {
                name: sandbox.pod_name.clone(),
                namespace: sandbox.namespace.clone(),
                component: sandbox.component_label().map(String::from),
                state: "orphaned".into(),
                ..PodState::default()
            },
        ));
    }
    Ok(pods)
}

async fn state(
    runtime: &Runtime,
    manifest: &Manifest,
    is_parked: bool,
    running: &[&Container],
) -> &'static str {
    if is_parked {
        return if running.is_empty() { "stopped" } else { "stopping" };
    }
    let mut state = "ready";
    for spec in manifest.long_running_containers() {
        let Some(container) = running.iter().find(|container| container.name == spec.name) else {
            return "down";
        };
        if node::probe::run(runtime, manifest, spec, container).await.is_err() {
            state = "unready";
        }
    }
    if state == "ready"
        && manifest.holds_etcd()
        && matches!(member_of(manifest).standing().await, Standing::AwaitsPeers(_) | Standing::Outside(_))
    {
        return "unready";
    }
    state
}

fn of_file(file: &ManifestFile) -> PodState {
    PodState { manifest: Some(file.path.display().to_string()), ..PodState::default() }
}

fn with_containers(running: &[&Container], pod: PodState) -> PodState {
    PodState {
        containers: running.iter().map(|container| container.id.clone()).collect(),
        started: running.iter().map(|container| container.created).max(),
        ..pod
    }
}
