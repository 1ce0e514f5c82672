//! A control-plane component's settings under the names of their flags, wherever they are kept:
//! in its manifest, in the files that the manifest has it read, or in its systemd unit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::component::Component;
use crate::flags::Flags;
use crate::manifest::{ContainerSpec, Manifest};
use crate::unit_file::Service;
use crate::{config_file, layout};

/// The files that a MasterConfig names, relative to itself, and Kubernetes' flags for them.
const MASTER_CONFIG_FILES: [(&str, &str); 10] = [
    ("/auditConfig/webHookKubeConfig", "audit-webhook-config-file"),
    ("/etcdClientInfo/ca", "etcd-cafile"),
    ("/etcdClientInfo/certFile", "etcd-certfile"),
    ("/etcdClientInfo/keyFile", "etcd-keyfile"),
    ("/servingInfo/certFile", "tls-cert-file"),
    ("/servingInfo/keyFile", "tls-private-key-file"),
    ("/servingInfo/clientCA", "client-ca-file"),
    ("/kubeletClientInfo/certFile", "kubelet-client-certificate"),
    ("/kubeletClientInfo/keyFile", "kubelet-client-key"),
    ("/masterClients/openshiftLoopbackKubeConfig", "kubeconfig"),
];

#[derive(Debug, Clone, Default)]
pub struct Settings {
    values: BTreeMap<String, String>,
    /// None for a component that runs on the host itself.
    pod: Option<(Manifest, ContainerSpec)>,
}

impl Settings {
    /// Reads etcd's variables from the environment and the files that its script sources
    /// (OpenShift 3's `etcd.conf`), OpenShift 3's `master-config.yaml`, the flags, and etcd's
    /// `--config-file`. Each wins over those before it.
    pub fn read(manifest: &Manifest) -> Self {
        let is_component = |container: &&ContainerSpec| {
            container
                .runs()
                .or_else(|| layout::component_where(|_, pod| pod.label == container.name))
                .is_some()
        };
        let named = manifest.containers.iter().find(is_component);
        let container = named.or(manifest.containers.first()).cloned().unwrap_or_default();
        let variables = container.env.iter().filter_map(|it| from_variable(&it.name, it.value.as_ref()?));
        let (values, argv, flags) = (variables.collect(), container.argv(), container.flags());
        let mut settings = Self { values, pod: Some((manifest.clone(), container)) };
        for file in sourced_files(&argv) {
            settings.values.extend(from_environment_file(
                &settings.on_host(Path::new(&file)).map(config_file::text).unwrap_or_default(),
            ));
        }
        if let Some(config) = flags.get("config").filter(|_| manifest.component() == Some(Component::Api)) {
            settings.add_master_config(Path::new(config));
        }
        settings.add_flags(&flags);
        settings
    }

    /// Those of an etcd that this unit starts. `root` is `/` outside tests.
    pub(crate) fn of_service(root: &Path, unit: &str) -> Self {
        let Service { command, environment, .. } = Service::read(root, unit);
        let mut settings = Self {
            values: environment.iter().filter_map(|(name, value)| from_variable(name, value)).collect(),
            pod: None,
        };
        settings.add_flags(&Flags::parse(&command));
        settings
    }

    fn add_flags(&mut self, flags: &Flags) {
        self.values.extend(flags.iter().map(|(name, value)| (name.to_owned(), value.to_owned())));
        if let Some(document) =
            self.path("config-file").map(|file| config_file::yaml(&file)).filter(Value::is_object)
        {
            self.values = from_config_file(&document);
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The items of a value such as `--etcd-servers`.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// Where the file or directory that a setting names is on the host.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.on_host(Path::new(self.get(name)?))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The files of variables that its script sources or its unit names, each before those that overrule it.
    pub fn environment_files(&self) -> Vec<PathBuf> {
        match &self.pod {
            Some((_, container)) => sourced_files(&container.argv())
                .iter()
                .filter_map(|file| self.on_host(Path::new(file)))
                .collect(),
            None => {
                let files = Service::read(Path::new("/"), "etcd.service").files.into_iter();
                let is_unit =
                    |file: &PathBuf| config_file::text(file).lines().any(|line| line.starts_with('['));
                files.filter(|file| file.is_file() && !is_unit(file)).collect()
            }
        }
    }

    /// An etcd member's settings.
    pub fn etcd(&self) -> etcd::Config {
        let list = |name| self.list(name).map(str::to_owned).collect();
        etcd::Config {
            name: self.get("name").map(str::to_owned),
            listen_client_urls: list("listen-client-urls"),
            advertise_client_urls: list("advertise-client-urls"),
            listen_peer_urls: list("listen-peer-urls"),
            listen_metrics_urls: list("listen-metrics-urls"),
            initial_cluster: list("initial-cluster"),
            trusted_ca_file: self.path("trusted-ca-file"),
            peer_trusted_ca_file: self.path("peer-trusted-ca-file"),
            key_pair: self.path("cert-file").zip(self.path("key-file")),
            peer_key_pair: self.path("peer-cert-file").zip(self.path("peer-key-file")),
            is_on_host_network: self.pod.as_ref().is_none_or(|(manifest, _)| manifest.host_network),
        }
    }

    pub(crate) fn on_host(&self, inside: &Path) -> Option<PathBuf> {
        match &self.pod {
            Some((manifest, container)) => manifest.host_path(container, inside),
            None => Some(inside.to_owned()),
        }
    }

    fn add_master_config(&mut self, inside: &Path) {
        let config = self.on_host(inside).map(|file| config_file::yaml(&file)).unwrap_or_default();
        for (pointer, flag) in MASTER_CONFIG_FILES {
            if let Some(file) =
                config.pointer(pointer).and_then(Value::as_str).filter(|file| !file.is_empty())
            {
                self.values
                    .insert(flag.to_owned(), inside.with_file_name("").join(file).display().to_string());
            }
        }
        let arguments =
            config["kubernetesMasterConfig"]["apiServerArguments"].as_object().into_iter().flatten();
        let flag = |(name, values): (&String, &Value)| Some((name.clone(), values[0].as_str()?.to_owned()));
        self.values.extend(arguments.filter_map(flag));
        if let Some(urls) = config["etcdClientInfo"]["urls"].as_array() {
            let urls: Vec<_> = urls.iter().filter_map(Value::as_str).collect();
            self.values.insert("etcd-servers".to_owned(), urls.join(","));
        }
        if let Some((address, port)) =
            config["servingInfo"]["bindAddress"].as_str().and_then(|at| at.rsplit_once(':'))
        {
            self.values.insert("bind-address".to_owned(), address.trim_matches(['[', ']']).to_owned());
            self.values.insert("secure-port".to_owned(), port.to_owned());
        }
    }
}

fn from_variable(name: &str, value: &str) -> Option<(String, String)> {
    Some((name.strip_prefix("ETCD_")?.to_lowercase().replace('_', "-"), value.to_owned()))
}

fn sourced_files(argv: &[String]) -> Vec<String> {
    let commands = argv.iter().flat_map(|word| word.split(['\n', ';', '&'])).filter_map(shlex::split);
    let sourced = commands.filter(|words| words.first().is_some_and(|word| word == "source" || word == "."));
    sourced.filter_map(|words| words.into_iter().nth(1)).collect()
}

fn from_environment_file(text: &str) -> impl Iterator<Item = (String, String)> + use<> {
    config_file::variables(text).into_iter().filter_map(|(name, value)| from_variable(&name, &value))
}

fn from_config_file(document: &Value) -> BTreeMap<String, String> {
    let sections = [
        ("", document),
        ("", &document["client-transport-security"]),
        ("peer-", &document["peer-transport-security"]),
    ];
    let texts = |(prefix, section): (&str, &Value)| -> Vec<_> {
        let fields = section.as_object().into_iter().flatten();
        fields
            .filter_map(|(name, value)| Some((format!("{prefix}{name}"), value.as_str()?.to_owned())))
            .collect()
    };
    sections.into_iter().flat_map(texts).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::EnvVar;

    /// A pod in OpenShift 3's shape: a script, and one directory of the host mounted at `inside`.
    fn pod(component: &str, script: &str, inside: &str, directory: &Path) -> Manifest {
        let pod = serde_json::json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "master", "labels": {"openshift.io/component": component}},
            "spec": {
                "containers": [{
                    "name": component, "image": "origin", "command": ["/bin/sh", "-c"], "args": [script],
                    "volumeMounts": [{"name": "config", "mountPath": inside}],
                }],
                "volumes": [{"name": "config", "hostPath": {"path": directory}}],
            },
        });
        Manifest::parse(pod.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn openshift_3s_api_is_set_up_in_its_master_config() {
        let directory = tempfile::tempdir().unwrap();
        let config = "etcdClientInfo: {ca: etcd-ca.crt, urls: ['https://m1:2379', 'https://m2:2379']}\n\
                      servingInfo: {bindAddress: '0.0.0.0:443', certFile: /etc/origin/master/server.crt}";
        std::fs::write(directory.path().join("master-config.yaml"), config).unwrap();
        let script = "exec openshift start master api --config=/etc/origin/master/master-config.yaml";
        let manifest = pod("api", script, "/etc/origin/master/", directory.path());
        let settings = Settings::read(&manifest);
        assert_eq!(Vec::from_iter(settings.list("etcd-servers")), ["https://m1:2379", "https://m2:2379"]);
        assert_eq!(settings.path("etcd-cafile"), Some(directory.path().join("etcd-ca.crt")));
        assert_eq!(settings.path("tls-cert-file"), Some(directory.path().join("server.crt")));
        assert_eq!(
            (settings.get("bind-address"), settings.get("secure-port")),
            (Some("0.0.0.0"), Some("443"))
        );
    }

    #[test]
    fn etcds_quota_is_the_default_at_zero_and_none_below() {
        let quota = |flag: &str| {
            Settings::read(&pod("etcd", &format!("exec etcd {flag}"), "/a", Path::new("/a"))).etcd_quota()
        };
        let flags = ["", "--quota-backend-bytes=0", "--quota-backend-bytes=4096", "--quota-backend-bytes=-1"];
        assert_eq!(flags.map(quota), [Some(2 << 30), Some(2 << 30), Some(4096), None].map(Ok));
        assert!(quota("--quota-backend-bytes=8Gi").is_err());
    }

    #[test]
    fn etcd_has_the_same_settings_in_a_pod_that_sources_its_file_and_as_a_service() {
        let directory = tempfile::tempdir().unwrap();
        let file = |name: &str| directory.path().join(name);
        let conf = "ETCD_NAME=m1\n#ETCD_WAL_DIR=/wal\nETCD_LISTEN_CLIENT_URLS=\"https://0.0.0.0:2379\"\r\n\
                    ETCD_ADVERTISE_CLIENT_URLS=https://m1.example:2379 # public\n\
                    export ETCD_PEER_CERT_FILE=/etc/etcd/peer.crt\nETCD_PEER_KEY_FILE=/etc/etcd/peer.key\n";
        std::fs::write(file("etcd.conf"), conf).unwrap();
        let script = "#!/bin/sh\nset -o allexport\nsource /etc/etcd/etcd.conf\nexec etcd\n";
        let in_pod = Settings::read(&pod("etcd", script, "/etc/etcd/", directory.path()));
        let root = crate::fixtures::host(&[
            ("etc/etcd.env", conf),
            ("etc/systemd/system/etcd.service", "EnvironmentFile=/etc/etcd.env"),
        ]);
        let as_service = Settings::of_service(root.path(), "etcd");
        for (settings, pki) in [(in_pod, directory.path()), (as_service, Path::new("/etc/etcd"))] {
            assert_eq!((settings.get("name"), settings.get("wal-dir")), (Some("m1"), None));
            assert_eq!(settings.etcd().own_urls(), ["https://127.0.0.1:2379", "https://m1.example:2379"]);
            assert_eq!(settings.etcd().peer_key_pair, Some((pki.join("peer.crt"), pki.join("peer.key"))));
        }
    }

    #[test]
    fn flags_win_over_the_environment_and_a_config_file_over_both() {
        let directory = tempfile::tempdir().unwrap();
        let config = "name: m2\nclient-transport-security: {cert-file: /etc/etcd/a}\n\
                      peer-transport-security: {cert-file: /etc/etcd/b}";
        std::fs::write(directory.path().join("etcd.yaml"), config).unwrap();
        let settings = |script| {
            let mut manifest = pod("etcd", script, "/etc/etcd/", directory.path());
            manifest.containers[0]
                .env
                .push(EnvVar { name: "ETCD_NAME".into(), value: Some("from-env".into()) });
            Settings::read(&manifest)
        };
        assert_eq!(settings("etcd").get("name"), Some("from-env"));
        assert_eq!(settings("etcd --name m1").get("name"), Some("m1"));
        let filed = settings("etcd --name=m1 --config-file=/etc/etcd/etcd.yaml");
        assert_eq!(filed.get("name"), Some("m2"));
        assert_eq!(filed.path("cert-file"), Some(directory.path().join("a")));
        assert_eq!(filed.path("peer-cert-file"), Some(directory.path().join("b")));
    }

    #[test]
    fn a_damaged_script_sources_no_file_that_it_does_not_hold() {
        for script in crate::fixtures::mutants("set -a; . /etc/a && source '/etc/b'\nexec etcd") {
            assert!(sourced_files(std::slice::from_ref(&script)).concat().len() <= script.len());
        }
    }
}
