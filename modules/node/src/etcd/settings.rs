//! A member's settings, from its manifest and the files that the manifest has it read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::manifest::{ContainerSpec, Manifest};

/// etcd's settings files are a few KiB.
const MAX_FILE_BYTES: u64 = 1 << 20;
const DEFAULT_CLIENT_URL: &str = "http://localhost:2379";

/// By the names of etcd's flags.
#[derive(Debug, Clone)]
pub struct Settings {
    values: BTreeMap<String, String>,
    manifest: Manifest,
    container: ContainerSpec,
}

impl Settings {
    /// Reads the environment, the files that its script sources (OpenShift 3's `etcd.conf`), the
    /// flags, and `--config-file`. Each wins over those before it.
    pub fn read(manifest: &Manifest) -> Self {
        let named = manifest.containers.iter().find(|container| container.name == "etcd");
        let container = named.or(manifest.containers.first()).cloned().unwrap_or_default();
        let read = |inside: &str| {
            let path = manifest.host_path(&container, Path::new(inside))?;
            task::file::read_text(&path, MAX_FILE_BYTES).ok()
        };

        let variables = container.env.iter().filter_map(|it| from_variable(&it.name, it.value.as_ref()?));
        let mut values: BTreeMap<_, _> = variables.collect();
        for text in sourced_files(&container.argv()).iter().filter_map(|file| read(file)) {
            values.extend(from_shell(&text));
        }
        values.extend(container.flags().iter().map(|(name, value)| (name.to_owned(), value.to_owned())));
        if let Some(text) = values.get("config-file").and_then(|file| read(file)) {
            values = from_config_file(&text);
        }
        Self { values, manifest: manifest.clone(), container }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Where the file that a setting names is on the host.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.manifest.host_path(&self.container, Path::new(self.get(name)?))
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// Whether a refused connection to its URLs shows that the member does not serve.
    pub(super) fn is_on_host_network(&self) -> bool {
        self.manifest.host_network
    }

    /// The URLs at which this host can reach the member, those that need no name lookup first.
    pub fn own_urls(&self) -> Vec<String> {
        let listened = self.list("listen-client-urls").filter(|url| url.starts_with("http"));
        let mut urls: Vec<_> = listened
            .map(|url| url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:"))
            .collect();
        if urls.is_empty() {
            urls.push(DEFAULT_CLIENT_URL.into());
        }
        for url in self.list("advertise-client-urls") {
            if !urls.iter().any(|known| known == url) {
                urls.push(url.into());
            }
        }
        urls
    }

    /// Where the members that the cluster began with probably serve, for when this one cannot be asked.
    pub(super) fn founders_urls(&self) -> Vec<String> {
        let own = self.own_urls().pop().and_then(|url| url.parse::<http::Uri>().ok()).unwrap_or_default();
        let guess = |entry: &str| {
            let (_, peer_url) = entry.split_once('=').filter(|(name, _)| Some(*name) != self.get("name"))?;
            let peer: http::Uri = peer_url.parse().ok()?;
            Some(format!("{}://{}:{}", own.scheme_str()?, peer.host()?, own.port_u16()?))
        };
        self.list("initial-cluster").filter_map(guess).collect()
    }

    /// Certificates, each with its key, that the member should take from a client; best first.
    pub(super) fn client_credentials(&self) -> Vec<(PathBuf, PathBuf)> {
        let authority = self.path("trusted-ca-file");
        let kubeadms = authority.as_ref().map(|ca| {
            (ca.with_file_name("healthcheck-client.crt"), ca.with_file_name("healthcheck-client.key"))
        });
        let pair = |prefix: &str| {
            self.path(&format!("{prefix}cert-file")).zip(self.path(&format!("{prefix}key-file")))
        };
        let peers = pair("peer-").filter(|_| self.path("peer-trusted-ca-file") == authority);
        [kubeadms, peers, pair("")]
            .into_iter()
            .flatten()
            .filter(|(certificate, _)| certificate.exists())
            .collect()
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

fn from_shell(text: &str) -> Vec<(String, String)> {
    let words = text.lines().filter_map(shlex::split).flatten();
    words
        .filter_map(|word| word.split_once('=').and_then(|(name, value)| from_variable(name, value)))
        .collect()
}

fn from_config_file(text: &str) -> BTreeMap<String, String> {
    let document = task::yaml::documents(text)
        .ok()
        .and_then(|documents| documents.into_iter().next())
        .unwrap_or_default();
    let sections = [
        ("", &document),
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
    use serde_json::json;

    use super::*;

    const CONF: &str = "ETCD_NAME=m1\n#ETCD_WAL_DIR=/wal\nETCD_LISTEN_CLIENT_URLS=\"https://0.0.0.0:2379\"\r\n\
        ETCD_ADVERTISE_CLIENT_URLS=https://m1.example:2379 # public\n\
        ETCD_INITIAL_CLUSTER=m1=https://192.0.2.1:2380,m2=https://[2001:db8::2]:2380\n\
        ETCD_TRUSTED_CA_FILE=/etc/etcd/ca.crt\nETCD_PEER_TRUSTED_CA_FILE=/etc/etcd/ca.crt\n\
        ETCD_CERT_FILE=/etc/etcd/server.crt\nETCD_KEY_FILE=/etc/etcd/server.key\n\
        export ETCD_PEER_CERT_FILE=/etc/etcd/peer.crt\nETCD_PEER_KEY_FILE=/etc/etcd/peer.key\n";
    const CONFIG_FILE: &str = "name: m2\nclient-transport-security: {cert-file: /etc/etcd/a}\npeer-transport-security: {cert-file: /etc/etcd/b}";

    fn settings(folder: &Path, command: &[&str]) -> Settings {
        let container = json!({
            "name": "etcd", "image": "etcd:3", "command": command,
            "env": [{"name": "ETCD_NAME", "value": "from-env"}],
            "volumeMounts": [{"name": "config", "mountPath": "/etc/etcd/"}],
        });
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "etcd"},
            "spec": {"containers": [container], "volumes": [{"name": "config", "hostPath": {"path": folder}}]},
        });
        Settings::read(&Manifest::parse(pod.to_string().as_bytes()).unwrap())
    }

    #[test]
    fn openshift_3_keeps_them_in_a_file_that_its_script_sources() {
        let folder = tempfile::tempdir().unwrap();
        let file = |name: &str| folder.path().join(name);
        for (name, text) in [("etcd.conf", CONF), ("peer.crt", ""), ("server.crt", "")] {
            std::fs::write(file(name), text).unwrap();
        }
        let script = "#!/bin/sh\nset -o allexport\nsource /etc/etcd/etcd.conf\nexec etcd\n";
        let settings = settings(folder.path(), &["/bin/sh", "-c", script]);
        assert_eq!((settings.get("name"), settings.get("wal-dir")), (Some("m1"), None));
        assert_eq!(settings.own_urls(), ["https://127.0.0.1:2379", "https://m1.example:2379"]);
        assert_eq!(settings.founders_urls(), ["https://[2001:db8::2]:2379"]);
        let pairs = [(file("peer.crt"), file("peer.key")), (file("server.crt"), file("server.key"))];
        assert_eq!(settings.client_credentials(), pairs);
    }

    #[test]
    fn flags_win_over_the_environment_and_a_config_file_over_both() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("etcd.yaml"), CONFIG_FILE).unwrap();
        let plain = settings(folder.path(), &["etcd"]);
        assert_eq!(
            (plain.get("name"), plain.own_urls()),
            (Some("from-env"), vec![DEFAULT_CLIENT_URL.into()])
        );
        assert_eq!(settings(folder.path(), &["etcd", "--name", "m1"]).get("name"), Some("m1"));
        let filed = settings(folder.path(), &["etcd", "--name=m1", "--config-file=/etc/etcd/etcd.yaml"]);
        assert_eq!(filed.get("name"), Some("m2"));
        assert_eq!(filed.path("cert-file"), Some(folder.path().join("a")));
        assert_eq!(filed.path("peer-cert-file"), Some(folder.path().join("b")));
    }

    #[test]
    fn mutated_files_yield_no_more_than_they_hold() {
        for text in crate::mutants::of(CONF).chain(crate::mutants::of(CONFIG_FILE)) {
            let values = from_shell(&text).into_iter().chain(from_config_file(&text)).map(|(_, value)| value);
            assert!(
                values
                    .chain(sourced_files(std::slice::from_ref(&text)))
                    .all(|value| value.len() <= text.len())
            );
        }
    }
}
