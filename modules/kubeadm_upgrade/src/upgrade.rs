//! One run of `kubeadm upgrade`, and the cause if it fails.

use std::cell::RefCell;
use std::fs::File;
use std::time::Duration;

use cluster::{ApiError, Resource, retry, versions, watcher};
use diagnosis::Diagnosis;
use node::Component;
use serde_json::{Value, json};
use task::atomic::{self, Attributes};
use task::{Cause, Deadline, Failure, Finding, file, text};

use crate::escort;
use crate::kubeadm::{self, Kubeadm};
use crate::record::{self, Command, Record};
use crate::site::Site;

/// Longer than a healthy replacement keeps a pod down.
const DIAGNOSE_EVERY: Duration = Duration::from_secs(60);
/// For the old API server to come back.
pub const ROLLING_BACK: Duration = Duration::from_secs(120);

pub async fn upgrade(site: &Site<'_>, lock: Option<&File>) -> Result<String, Failure> {
    let (options, run) = (site.options, site.run);
    let Some(command) = site.command().await? else {
        return Ok(format!("kubeadm has already taken this host to {}.", options.target));
    };
    let name = if command == Command::Apply { "kubeadm upgrade apply" } else { "kubeadm upgrade node" };
    let Some(lock) = lock else {
        run.mark_changed();
        return Ok(format!("Would run {name}."));
    };
    let (kubeadm, log) = (Kubeadm::find(options.target).await?, record::beside("kubeadm.log"));
    let manifests = site.files().map(|file| (file.path.clone(), file::decode_lossy(&file.bytes)));
    let mut record = Record::new(options.full_version.clone(), command, manifests.collect());
    record.save()?;
    run.mark_changed();
    run.note(format!("running {name}, which writes to {}", log.display()));
    let mut child = kubeadm.start(command, options, &log, lock)?;
    // kubeadm rolls back before it fails, and the cause is gone by then.
    let findings = RefCell::new(Vec::new());
    let diagnose = async || {
        let found = Diagnosis::of_this_host(&options.overrides).await.report().findings;
        if !found.is_empty() {
            findings.replace(found);
        }
    };
    let keep_diagnosing = async {
        loop {
            tokio::time::sleep(DIAGNOSE_EVERY).await;
            diagnose().await;
        }
    };
    let (cause, problem) = tokio::select! {
        status = child.wait() => match status {
            Ok(status) if status.success() => match shortfall(site).await? {
                Some(shortfall) => (Cause::VersionMismatch, format!("succeeded, but {shortfall}. Check its arguments and patches.")),
                None => {
                    if command == Command::Apply && let Err(failure) = remove_health_check(site).await {
                        log::debug!("kubeadm's health check is left to the drain: {failure}");
                    }
                    record.kubeadm_succeeded = true;
                    record.save()?;
                    return Ok(format!("{name} has taken this host to {}.", options.target));
                }
            },
            ended => {
                if findings.borrow().is_empty() {
                    diagnose().await;
                }
                let how = ended.map_or_else(|error| error.to_string(), |status| status.to_string());
                (Cause::KubeadmFailed, format!("failed ({how}): {}.", kubeadm::complaint(&kubeadm::read(&log))))
            }
        },
        () = escort::until_api_crashes(site) => {
            let _ = child.kill().await;
            diagnose().await;
            (Cause::KubeadmFailed, format!("was ended, since the new API server keeps crashing. {}", roll_back(site).await))
        }
        () = site.deadline.reached() => {
            diagnose().await;
            (Cause::TimedOut, format!("still runs after {}. It is left to end, and a rerun waits for it.", text::duration(options.timeout)))
        }
        () = keep_diagnosing => unreachable!("it never ends"),
    };
    let findings: Vec<Finding> = findings.take();
    let mut msg = format!("{name} {problem}");
    msg.extend(findings.first().map(|root| format!(" The doctor found: {} {}", root.summary, root.remedy)));
    msg += &format!(" kubeadm's output is in {}.", log.display());
    Err(Failure { cause, msg, findings })
}

/// On a node without a working pod network, the pod of kubeadm's check can neither start nor end, and would hang the drain.
async fn remove_health_check(site: &Site<'_>) -> Result<(), Failure> {
    let (client, pods) = (site.client(site.deadline)?, Resource::pods().in_namespace("kube-system"));
    let pending =
        watcher::Config { field_selector: Some("status.phase=Pending".into()), ..watcher::Config::default() };
    let name = |pod: &Value| pod["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let attempt = async {
        for pod in
            watcher::list(&client, &pods, pending, |pod| name(pod).starts_with("upgrade-health-check-"))
                .await?
        {
            client.delete_json(&pods.object_path(&name(&pod)), &json!({"gracePeriodSeconds": 0})).await?;
        }
        Ok(())
    };
    attempt.await.map_err(|error: ApiError| error.to_failure())
}

/// What a kubeadm that was told to skip a phase has left undone.
async fn shortfall(site: &Site<'_>) -> Result<Option<String>, Failure> {
    if !site.host.is_master() {
        return Ok(None);
    }
    let now = Site::inspect(site.options, site.run, site.deadline)?;
    if let Some(image) = now.other_images().first() {
        return Ok(Some(format!("a manifest still has {image}")));
    }
    let is_configured =
        versions::configured_version(&now.configuration().await?) == Some(site.options.target);
    Ok((!is_configured).then(|| "its configuration has another version".into()))
}

/// Only the API server's manifest: the controllers' come after it, and etcd may have migrated its data.
async fn roll_back(site: &Site<'_>) -> String {
    let attempt = async {
        if let Some(old) = site.host.manifests.of(Component::Api) {
            atomic::write(&old.path, &old.bytes, Attributes::PRIVATE)?;
        }
        site.run.note("put the API server's old manifest back");
        let limit = Deadline::after(ROLLING_BACK);
        let client = site.client(limit)?;
        retry::until(limit, site.run, async || client.get("/readyz").await)
            .await
            .map_err(|error| error.to_failure())
    };
    match attempt.await {
        Ok(_) => "The old one is back.".into(),
        Err(failure) => format!("The old one is not back: {}", failure.msg),
    }
}
