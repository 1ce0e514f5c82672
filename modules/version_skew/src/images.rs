//! Judging new images for this host's control plane. They may be its repair, so no API is needed.

use std::time::Duration;

use cluster::versions::{NodeVersions, Versions};
use cluster::{Client, ConnectionOptions, Version};
use node::{Component, Host, Overrides};
use task::{Cause, Deadline, Failure, Run, text};

use crate::policy;

const ASK_LIMIT: Duration = Duration::from_secs(5);

pub async fn judge(
    images: &[(String, Vec<String>)],
    overrides: &Overrides,
    connection: &ConnectionOptions,
    run: &Run,
    versions: &mut Versions,
) -> Result<String, Failure> {
    let host = Host::inspect(overrides);
    let present =
        |component| Version::of_image(&host.manifests.of(component)?.as_run()?.containers.first()?.image);
    let coming = |component: Component| match images.iter().find(|(name, _)| name == component.name()) {
        Some((_, image)) => Version::of_image(image.first()?),
        None => present(component),
    };
    let kubelet = host.kubelet.version().await.and_then(|version| Version::parse(&version));
    let (before, after) = (node(kubelet, present), node(kubelet, coming));
    if after == before {
        return Ok("No tag tells of another version.".into());
    }
    let client = Client::new(connection, Deadline::after(ASK_LIMIT));
    match async { Versions::read(&client?).await.map_err(|error| error.to_failure()) }.await {
        Ok(read) => *versions = read,
        Err(failure) => run.warn(format!("The other nodes' versions were not checked: {}", failure.msg)),
    }
    let name = &host.kubelet.node_name;
    versions.nodes.insert(name.clone(), before);
    let is_news = |(old, new): &(Option<Version>, Option<Version>)| {
        new.is_some() && new != old && *new != versions.configured
    };
    let pairs = [
        (before.api, after.api),
        (before.controllers, after.controllers),
        (before.scheduler, after.scheduler),
    ];
    if pairs.iter().any(is_news)
        && host.kubelet.layout.is_some_and(|layout| layout.how_to_keep_edits.is_some())
    {
        run.warn(
            "kubeadm manages this cluster, and its configuration will keep the old version: the next `kubeadm upgrade \
             node` would take this master back to that. Change versions with upgrade_cluster.yml.",
        );
    }
    let violations = policy::against_change(versions, name, after);
    if violations.is_empty() {
        return Ok("The skew policy allows these images.".into());
    }
    let msg = format!(
        "With these images {}. Kubernetes does not support that; holdfast_upgrade_images_check_skew=false goes on all the same.",
        text::listing(violations)
    );
    Err(Failure::new(Cause::VersionSkew, msg))
}

fn node(kubelet: Option<Version>, of: impl Fn(Component) -> Option<Version>) -> NodeVersions {
    let (api, controllers, scheduler) =
        (of(Component::Api), of(Component::Controllers), of(Component::Scheduler));
    NodeVersions { is_master: true, kubelet, api, controllers, scheduler }
}
