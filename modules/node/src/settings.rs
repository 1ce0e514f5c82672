//! A control-plane component's settings under the names of their flags, wherever they are kept:
//! in the manifest, in OpenShift 3's `master-config.yaml`, or in its `etcd.conf`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::manifest::{ContainerSpec, Manifest, Role};

/// Real configuration files are a few KiB.
const MAX_BYTES: u64 = 1 << 20;
const OPENSHIFT_ETCD_CONF: &str = "/etc/etcd/etcd.conf";
/// The files that a MasterConfig names, relative to itself, and Kubernetes' flags for them.
const MASTER_CONFIG_FILES: [(&str, &str); 7] = [
    ("/etcdClientInfo/ca", "etcd-cafile"),
    ("/etcdClientInfo/certFile", "etcd-certfile"),
    ("/etcdClientInfo/keyFile", "etcd-keyfile"),
    ("/servingInfo/certFile", "tls-cert-file"),
    ("/servingInfo/clientCA", "client-ca-file"),
    ("/kubeletClientInfo/certFile", "kubelet-client-certificate"),
    ("/masterClients/openshiftLoopbackKubeConfig", "kubeconfig"),
];

/// No `Debug`, since values may be secrets.
pub struct Settings<'a> {
    manifest: &'a Manifest,
    container: Option<&'a ContainerSpec>,
    values: BTreeMap<String, String>,
}

impl<'a> Settings<'a> {
    /// Those of the container named after the component, else of the first.
    pub fn of(manifest: &'a Manifest) -> Self {
        let named = manifest.containers.iter().find(|container| Role::of(&container.name).is_some());
        let container = named.or(manifest.containers.first());
        let mut settings = Self { manifest, container, values: BTreeMap::new() };
        let Some(container) = container else { return settings };
        let flags = container.flags();
        match (manifest.role(), flags.get("config")) {
            (Some(Role::Etcd), _) => settings.add_etcd_variables(container),
            (Some(Role::Api), Some(config)) => settings.add_master_config(Path::new(config)),
            _ => {}
        }
        settings.values.extend(flags.iter().map(|(name, value)| (name.to_owned(), value.to_owned())));
        settings
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The items of a value such as `--etcd-servers`.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    /// Where on the host the file or folder is that a setting names.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        self.on_host(Path::new(self.get(name)?))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    fn on_host(&self, inside: &Path) -> Option<PathBuf> {
        self.manifest.host_path(self.container?, inside)
    }

    fn text(&self, inside: &Path) -> Option<String> {
        task::file::read_text(&self.on_host(inside)?, MAX_BYTES).ok()
    }

    fn add_etcd_variables(&mut self, container: &ContainerSpec) {
        let is_sourced = container.argv().iter().any(|word| word.contains(OPENSHIFT_ETCD_CONF));
        let file =
            is_sourced.then(|| self.text(Path::new(OPENSHIFT_ETCD_CONF))).flatten().unwrap_or_default();
        let words: Vec<String> = file.lines().filter_map(shlex::split).flatten().collect();
        let own =
            container.env.iter().filter_map(|variable| Some((&*variable.name, variable.value.as_deref()?)));
        for (variable, value) in own.chain(words.iter().filter_map(|word| word.split_once('='))) {
            if let Some(name) = variable.strip_prefix("ETCD_") {
                self.values.insert(name.to_lowercase().replace('_', "-"), value.to_owned());
            }
        }
    }

    fn add_master_config(&mut self, inside: &Path) {
        let documents = self.text(inside).and_then(|text| task::yaml::documents(&text).ok());
        let config = documents.into_iter().flatten().next().unwrap_or_default();
        for (pointer, flag) in MASTER_CONFIG_FILES {
            if let Some(file) =
                config.pointer(pointer).and_then(Value::as_str).filter(|file| !file.is_empty())
            {
                self.values
                    .insert(flag.to_owned(), inside.with_file_name("").join(file).display().to_string());
            }
        }
        if let Some(urls) = config["etcdClientInfo"]["urls"].as_array() {
            let urls: Vec<_> = urls.iter().filter_map(Value::as_str).collect();
            self.values.insert("etcd-servers".to_owned(), urls.join(","));
        }
        if let Some((_, port)) =
            config["servingInfo"]["bindAddress"].as_str().and_then(|at| at.rsplit_once(':'))
        {
            self.values.insert("secure-port".to_owned(), port.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pod in OpenShift 3's shape: a script, and one folder of the host mounted at `inside`.
    fn pod(component: &str, script: &str, inside: &str, folder: &Path) -> Manifest {
        let pod = serde_json::json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "master", "labels": {"openshift.io/component": component}},
            "spec": {
                "containers": [{
                    "name": component, "image": "origin", "command": ["/bin/sh", "-c"], "args": [script],
                    "env": [{"name": "ETCD_NAME", "value": "m1"}],
                    "volumeMounts": [{"name": "config", "mountPath": inside}],
                }],
                "volumes": [{"name": "config", "hostPath": {"path": folder}}],
            },
        });
        Manifest::parse(pod.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn openshift_3s_api_is_set_up_in_its_master_config() {
        let folder = tempfile::tempdir().unwrap();
        let config = "etcdClientInfo: {ca: etcd-ca.crt, urls: ['https://m1:2379', 'https://m2:2379']}\n\
                      servingInfo: {bindAddress: '0.0.0.0:443', certFile: /etc/origin/master/server.crt}";
        std::fs::write(folder.path().join("master-config.yaml"), config).unwrap();
        let script = "exec openshift start master api --config=/etc/origin/master/master-config.yaml";
        let manifest = pod("api", script, "/etc/origin/master/", folder.path());
        let settings = Settings::of(&manifest);
        assert_eq!(settings.list("etcd-servers"), ["https://m1:2379", "https://m2:2379"]);
        assert_eq!(settings.file("etcd-cafile"), Some(folder.path().join("etcd-ca.crt")));
        assert_eq!(settings.file("tls-cert-file"), Some(folder.path().join("server.crt")));
        assert_eq!(settings.get("secure-port"), Some("443"));
    }

    #[test]
    fn etcds_flags_beat_its_file_which_adds_to_its_environment() {
        let folder = tempfile::tempdir().unwrap();
        let conf = "#ETCD_NAME=no\r\nETCD_CERT_FILE=\"/etc/etcd/a b.crt\"\r\nexport ETCD_DATA_DIR=/a\r\nETCD_DEBUG=False\r\n";
        std::fs::write(folder.path().join("etcd.conf"), conf).unwrap();
        let manifest =
            pod("etcd", "source /etc/etcd/etcd.conf\nexec etcd --debug", "/etc/etcd", folder.path());
        let settings = Settings::of(&manifest);
        assert_eq!(
            ["name", "data-dir", "debug"].map(|name| settings.get(name)),
            ["m1", "/a", "true"].map(Some)
        );
        assert_eq!(settings.file("cert-file"), Some(folder.path().join("a b.crt")));
        assert_eq!(settings.file("data-dir"), None);
    }
}
