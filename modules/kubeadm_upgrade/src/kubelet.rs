//! Going over to the kubelet that has been installed.

use std::time::Duration;

use cluster::{Resource, Version};
use node::kubelet::Kubelet;
use node::runtime::{Runtime, State};
use node::systemd;
use serde_json::Value;
use task::{Cause, Failure};

use crate::site::Site;

const RELOAD_LIMIT: Duration = Duration::from_secs(60);
/// systemd starts a failed kubelet again after 10 s, so this is several tries.
const START_LIMIT: Duration = Duration::from_secs(60);
/// By then a kubelet has long begun whatever it does to the static pods.
const SETTLE_LIMIT: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(250);

/// Returns a time after which only the new one can have reported.
pub async fn restart(site: &Site<'_>) -> Result<i64, Failure> {
    let (target, old) = (site.options.target, &site.host.kubelet);
    let mismatch = |what: &str, version: &str| {
        let msg = format!(
            "The {what} kubelet is {version}. Have holdfast_upgrade_kubelet_command install {target}."
        );
        Failure::new(Cause::VersionMismatch, msg)
    };
    if let Some(installed) = old.installed_version().await.filter(|it| Version::parse(it) != Some(target)) {
        return Err(mismatch("installed", &installed));
    }
    let down = |why: &dyn std::fmt::Display| {
        Failure::new(Cause::KubeletDown, format!("The new kubelet does not run: {why}."))
    };
    systemd::control(&["daemon-reload"], RELOAD_LIMIT).await.map_err(|error| down(&error))?;
    old.restart_unit().await.map_err(|error| down(&error))?;
    site.run.mark_changed();
    let limit = site.deadline.within(START_LIMIT);
    while !limit.has_passed() {
        let new = Kubelet::find(&site.options.overrides);
        if new.process != old.process && new.is_serving() {
            let now = jiff::Timestamp::now().as_second();
            match new.version().await {
                Some(running) if Version::parse(&running) == Some(target) => {
                    await_static_pods(site).await;
                    return Ok(now);
                }
                Some(running) => return Err(mismatch("restarted", &running)),
                None => {}
            }
        }
        limit.sleep(RETRY).await;
    }
    Err(diagnosis::explain(down(&"it has not begun to serve"), &site.options.overrides).await)
}

/// A new kubelet may take the same manifests for other pods, as 1.34 does, and replace them some seconds after its
/// start. Until it has, a proof would be of the old ones.
async fn await_static_pods(site: &Site<'_>) {
    let (limit, kubelet) = (site.deadline.within(SETTLE_LIMIT), &site.host.kubelet);
    let Some(client) = site.host.is_master().then(|| site.client(limit).ok()).flatten() else { return };
    let path = format!("{}/proxy/pods", Resource::nodes().object_path(&kubelet.node_name));
    let names =
        Vec::from_iter(site.files().filter_map(|file| Some(file.as_run()?.pod_name(&kubelet.node_name))));
    let is_settled = async || {
        let wanted: Value = client.get_json(&path).await.ok()?;
        let containers = Runtime::detect(kubelet).await.ok()?.containers().await.ok()?;
        for name in &names {
            let pod = wanted["items"].as_array()?.iter().find(|pod| pod["metadata"]["name"] == **name)?;
            let mut running =
                containers.iter().filter(|it| it.pod_name == *name && it.state == State::Running).peekable();
            running.peek()?;
            running.all(|it| pod["metadata"]["uid"] == *it.pod_uid).then_some(())?;
        }
        Some(())
    };
    while !limit.has_passed() && is_settled().await.is_none() {
        site.run.progress("static pods", "waiting for the new kubelet to take them over");
        limit.sleep(4 * RETRY).await;
    }
}
