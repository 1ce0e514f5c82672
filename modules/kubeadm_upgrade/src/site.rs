//! This host, as far as its upgrade has come.

use cluster::{Client, ConnectionOptions, Version, retry, versions};
use node::manifest::{Manifest, ManifestFile};
use node::{Component, Host};
use serde_json::Value;
use task::{Cause, Deadline, Failure, Run};

use crate::options::Options;
use crate::record::{Command, Record};

pub struct Site<'a> {
    pub options: &'a Options,
    pub run: &'a Run,
    pub deadline: Deadline,
    pub host: Host,
    /// That of an upgrade to this version.
    pub record: Option<Record>,
}

impl<'a> Site<'a> {
    pub fn inspect(options: &'a Options, run: &'a Run, deadline: Deadline) -> Result<Self, Failure> {
        let host = Host::inspect(&options.overrides);
        host.manifests.require_readable()?;
        let layout = host.kubelet.layout.map_or("no known installer", |layout| layout.name);
        if layout != "kubeadm" {
            let msg = format!(
                "This host was laid out by {layout}, not by kubeadm alone. Upgrade it with its installer."
            );
            return Err(Failure::new(Cause::NotKubeadm, msg));
        }
        if let Some(parked) =
            host.manifests.files().find(|it| it.component().is_some() && host.manifests.is_parked(it))
        {
            let msg = format!(
                "{} is parked, where kubeadm would not see it. Run `holdfast pod start all` first.",
                parked.file_name()
            );
            return Err(Failure::new(Cause::PodNotFound, msg));
        }
        let record = Record::read()?.filter(|record| record.target == options.full_version);
        Ok(Self { options, run, deadline, host, record })
    }

    pub fn files(&self) -> impl Iterator<Item = &ManifestFile> {
        Component::ALL.into_iter().filter_map(|component| self.host.manifests.of(component))
    }

    pub fn manifest(&self, component: Component) -> Option<Manifest> {
        self.host.manifests.of(component)?.as_run()
    }

    /// The control plane's images whose tags tell of another version.
    pub fn other_images(&self) -> Vec<String> {
        let manifests =
            [Component::Api, Component::Controllers, Component::Scheduler].map(|it| self.manifest(it));
        let images =
            manifests.into_iter().filter_map(|manifest| Some(manifest?.containers.first()?.image.clone()));
        images
            .filter(|image| Version::of_image(image).is_some_and(|version| version != self.options.target))
            .collect()
    }

    pub async fn needs_kubelet(&self) -> bool {
        let kubelet = &self.host.kubelet;
        kubelet.process.is_none()
            || kubelet.version().await.and_then(|it| Version::parse(&it)) != Some(self.options.target)
    }

    /// What kubeadm has yet to do here.
    pub async fn command(&self) -> Result<Option<Command>, Failure> {
        // `upgrade node` would give a master the configuration's version, whatever that is.
        if self.host.is_master()
            && versions::configured_version(&self.configuration().await?) != Some(self.options.target)
        {
            return Ok(Some(Command::Apply));
        }
        Ok(match &self.record {
            Some(record) if !record.kubeadm_succeeded => Some(record.command),
            _ if !self.other_images().is_empty() => Some(Command::Node),
            Some(_) => None,
            None => self.needs_kubelet().await.then_some(Command::Node),
        })
    }

    pub async fn configuration(&self) -> Result<Value, Failure> {
        let client = self.client(self.deadline)?;
        let read =
            retry::until(self.deadline, self.run, async || versions::kubeadm_configuration(&client).await)
                .await;
        read.map_err(|error| error.to_failure())?.ok_or_else(|| {
            let msg = "The cluster has no ClusterConfiguration in the ConfigMap kube-system/kubeadm-config, so kubeadm \
                       cannot upgrade it.";
            Failure::new(Cause::NotKubeadm, msg)
        })
    }

    /// For a master's own API server.
    pub fn client(&self, deadline: Deadline) -> Result<Client, Failure> {
        let address = self.host.api_address();
        let options = ConnectionOptions {
            kubeconfig: self.host.admin_kubeconfig.clone(),
            host: address.map(|address| address.to_string()),
            ..ConnectionOptions::default()
        };
        Client::new(&options, deadline)
    }
}
