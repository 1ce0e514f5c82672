//! Before kubeadm changes anything: whether it would go through, and whether what it writes could start.

use cluster::retry;
use node::manifest::{Manifest, flag_files, volumes};
use node::runtime::pull::{self, Need, Puller};
use node::runtime::{self, Runtime};
use serde_json::Value;
use task::{Cause, Failure};

use crate::kubeadm::Kubeadm;
use crate::losses;
use crate::site::Site;

/// Each add-on's name in its image, and the object that shows that the cluster has it.
const ADD_ONS: [(&str, &str); 2] =
    [("kube-proxy", "daemonsets/kube-proxy"), ("coredns", "deployments/coredns")];

/// Returns the images that every node needs.
pub async fn prepare(site: &Site<'_>) -> Result<Vec<String>, Failure> {
    let Some(command) = site.command().await? else { return Ok(Vec::new()) };
    let (options, kubeadm) = (site.options, Kubeadm::find(site.options.target).await?);
    let manifests = kubeadm.dry_run(command, options, site.deadline).await?;
    if !site.host.is_master() {
        provide(site, options.images.iter().map(Need::present).collect(), Vec::new()).await?;
        return Ok(Vec::new());
    }
    let configuration = site.configuration().await?;
    losses::check(site, &manifests, &configuration)?;
    check_volumes(site, &manifests)?;
    let mut needs =
        Vec::from_iter(manifests.iter().flat_map(Need::of).chain(options.images.iter().map(Need::present)));
    let (mut node_images, mut unused) = (Vec::new(), Vec::new());
    for image in kubeadm.images(configuration, options).await? {
        let repository = node::image::repository(&image);
        let name = repository.rsplit('/').next().unwrap_or_default();
        match ADD_ONS.iter().find(|(add_on, _)| *add_on == name) {
            Some((_, object)) if exists(site, object).await? => node_images.push(image),
            None if name != "pause" => needs.push(Need::present(image)),
            _ => unused.push(Need::present(image)),
        }
    }
    needs.extend(node_images.iter().map(Need::present));
    provide(site, needs, unused).await?;
    Ok(node_images)
}

async fn exists(site: &Site<'_>, object: &str) -> Result<bool, Failure> {
    let (client, path) =
        (site.client(site.deadline)?, format!("/apis/apps/v1/namespaces/kube-system/{object}"));
    let found = retry::until(site.deadline, site.run, async || client.find::<Value>(&path).await).await;
    Ok(found.map_err(|error| error.to_failure())?.is_some())
}

/// Nothing will run the `unused` ones, but kubeadm's preflight pulls them unless it is told otherwise.
async fn provide(site: &Site<'_>, mut needs: Vec<Need>, unused: Vec<Need>) -> Result<(), Failure> {
    let (options, run, kubelet) = (site.options, site.run, &site.host.kubelet);
    let runtime =
        &Runtime::detect(kubelet).await.map_err(|error| runtime::retry::runtime_unreachable(&error))?;
    needs.extend(runtime.sandbox_image(kubelet).await.unwrap_or_default().map(Need::present));
    Puller { runtime, kubelet, options: options.pulling.clone(), run }.provide(needs, site.deadline).await?;
    let preflight = options.pulling.preflight
        && ["ignore-preflight-errors", "config"].iter().all(|flag| options.kubeadm_flags.get(flag).is_none());
    let options = pull::Options { preflight, ..options.pulling.clone() };
    Puller { runtime, kubelet, options, run }.provide(unused, site.deadline).await.map(drop)
}

fn check_volumes(site: &Site, manifests: &[Manifest]) -> Result<(), Failure> {
    for manifest in manifests {
        let obstacles = [
            volumes::obstacles(manifest, &site.host.kubelet.working_dir),
            flag_files::obstacles(manifest, None),
        ];
        for obstacle in obstacles.concat().into_iter().filter(|obstacle| obstacle.is_certain) {
            let problem = format!("The new {} would not start: {}.", manifest.name, obstacle.problem);
            if site.options.pulling.preflight {
                let remedy = "Fix the path, or extraVolumes in the ConfigMap kube-system/kubeadm-config.";
                return Err(Failure::new(Cause::VolumeUnavailable, format!("{problem} {remedy}")));
            }
            site.run.warn(problem);
        }
    }
    Ok(())
}
