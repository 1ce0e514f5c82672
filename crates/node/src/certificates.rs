//! The files in which this host keeps the certificates that it uses. One that merely lies about is
//! not among them: renewing it would revive an identity that was left to end.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::component::Component;
use crate::config_file;
use crate::host::{EtcdService, Host};
use crate::kubelet::Kubelet;
use crate::settings::Settings;

/// The flags of a certificate and of its key.
pub const PAIRS: [(&str, &str); 7] = [
    ("tls-cert-file", "tls-private-key-file"),
    ("etcd-certfile", "etcd-keyfile"),
    ("kubelet-client-certificate", "kubelet-client-key"),
    ("proxy-client-cert-file", "proxy-client-key-file"),
    ("cluster-signing-cert-file", "cluster-signing-key-file"),
    ("cert-file", "key-file"),
    ("peer-cert-file", "peer-key-file"),
];

/// How the names of other flags end whose file may hold certificates, be it a kubeconfig.
const ENDINGS: [&str; 8] = [
    "cert-file",
    "certfile",
    "ca-file",
    "cafile",
    "-ca",
    "certificate-authority",
    "kubeconfig",
    "webhook-config-file",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum User {
    EtcdService,
    Kubelet,
    Pod {
        component: Option<Component>,
        name: String,
    },
    Admin,
    /// The kubelet, when it has no certificate.
    Bootstrap,
    /// The installer's tools, at its next run.
    Installer,
}

/// One user's use of one file, which need not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Use {
    pub user: User,
    /// The flag that names it, or what stands for one.
    pub setting: String,
    pub path: PathBuf,
    pub key: Option<PathBuf>,
}

/// The `setting` of the kubelet's own files.
pub const ROTATED_CLIENT: &str = "rotated client certificate";
pub const ROTATED_SERVING: &str = "rotated serving certificate";
pub const SELF_SIGNED: &str = "self-signed serving certificate";

impl User {
    /// As results have it.
    pub fn name(&self) -> &str {
        match self {
            Self::EtcdService => Component::Etcd.name(),
            Self::Pod { component: Some(component), .. } => component.name(),
            Self::Pod { name, .. } => name,
            Self::Kubelet => "kubelet",
            Self::Admin => "admin",
            Self::Bootstrap => "bootstrap",
            Self::Installer => "installer",
        }
    }
}

pub fn uses(host: &Host, etcd: Option<&EtcdService>) -> Vec<Use> {
    let manifests =
        Vec::from_iter(host.manifests.files().filter_map(|file| Some((file.component(), file.as_run()?))));
    let mut found =
        Vec::from_iter(etcd.into_iter().flat_map(|etcd| named_by(&etcd.settings, &User::EtcdService)));
    for (component, manifest) in &manifests {
        let user = User::Pod { component: *component, name: manifest.name.clone() };
        found.extend(named_by(&Settings::read(manifest), &user));
    }
    found.extend(of_kubelet(&host.kubelet));
    let present = |user: User, path: PathBuf| {
        path.exists().then_some(Use { user, setting: String::new(), path, key: None })
    };
    found.extend(host.admin_kubeconfig.clone().and_then(|path| present(User::Admin, path)));
    found.extend(host.kubelet.bootstrap_kubeconfig.clone().and_then(|path| present(User::Bootstrap, path)));
    let installers = host.kubelet.layout.into_iter().flat_map(|layout| layout.certificates);
    found.extend(
        installers.filter_map(|path| {
            present(User::Installer, path.replace("{node}", &host.kubelet.node_name).into())
        }),
    );
    // Such as kube-vip, which is given admin.conf by a mount alone.
    for (_, manifest) in manifests.iter().filter(|(component, _)| component.is_none()) {
        let user = User::Pod { component: None, name: manifest.name.clone() };
        let mounted =
            manifest.host_paths.values().filter(|path| found.iter().any(|other| other.path == **path));
        let mounted = Vec::from_iter(mounted.filter_map(|path| present(user.clone(), path.clone())));
        found.extend(mounted);
    }
    found
}

/// Why this host's etcd member, or its API server, would not get through to etcd after a restart. Until then both
/// may work on, over the connections that they have.
pub async fn expired_for_etcd(host: &Host, component: Component) -> Option<String> {
    let api = host
        .manifests
        .of(Component::Api)
        .filter(|_| component == Component::Api)
        .and_then(|file| file.as_run());
    let settings = [host.etcd_settings().await, api.as_ref().map(Settings::read)];
    let flags = ["cert-file", "peer-cert-file", "trusted-ca-file", "peer-trusted-ca-file", "etcd-certfile"];
    let files = settings
        .iter()
        .flatten()
        .flat_map(|settings| flags.iter().filter_map(|flag| Some((flag, settings.path(flag)?))));
    files.filter(|_| matches!(component, Component::Etcd | Component::Api)).find_map(|(flag, path)| {
        let certificates = pki::Certificate::from_file(&path).ok()?;
        // One authority of a bundle is enough, and a chain begins with the certificate itself.
        let counted = if flag.ends_with("ca-file") { certificates.len() } else { 1 };
        let end = certificates.iter().take(counted).map(|it| it.not_after).max()?;
        (end < jiff::Timestamp::now()).then(|| format!("{} expired at {end}", path.display()))
    })
}

/// The files that a component's settings name.
pub fn named_by(settings: &Settings, user: &User) -> Vec<Use> {
    let of = |setting: &str, path, key| Use { user: user.clone(), setting: setting.to_owned(), path, key };
    let flags = settings.iter().filter_map(|(name, value)| {
        if name == "tls-sni-cert-key" {
            let (certificate, key) = value.split(':').next()?.split_once(',')?;
            return Some(of(
                name,
                settings.on_host(Path::new(certificate))?,
                settings.on_host(Path::new(key)),
            ));
        }
        let key = PAIRS.iter().find(|(certificate, _)| *certificate == name).map(|(_, key)| *key);
        let is_certificate = key.is_some() || ENDINGS.iter().any(|ending| name.ends_with(ending));
        Some(of(
            name,
            settings.path(name).filter(|_| is_certificate)?,
            key.and_then(|key| settings.path(key)),
        ))
    });
    let mut found = Vec::from_iter(flags);
    let config = settings.path("config").map(|path| config_file::yaml(&path)).unwrap_or_default();
    if let Some(inside) = settings.get("config").filter(|_| config["kind"] == "MasterConfig") {
        let on_host = |file: &Value| {
            settings.on_host(
                &Path::new(inside).with_file_name("").join(file.as_str().filter(|it| !it.is_empty())?),
            )
        };
        for (file, key) in in_master_config(&config) {
            let path = on_host(file).filter(|path| found.iter().all(|other| other.path != *path));
            found.extend(path.map(|path| of("config", path, on_host(key))));
        }
    }
    found
}

/// Each file with its key, or null.
fn in_master_config(value: &Value) -> Vec<(&Value, &Value)> {
    match value {
        Value::Array(items) => items.iter().flat_map(in_master_config).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| match name.as_str() {
                "certFile" => vec![(field, &value["keyFile"])],
                _ if name == "ca" || name.ends_with("CA") || name.ends_with("KubeConfig") => {
                    vec![(field, &Value::Null)]
                }
                _ => in_master_config(field),
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn of_kubelet(kubelet: &Kubelet) -> Vec<Use> {
    let of = |setting: &str, path, key| Use { user: User::Kubelet, setting: setting.to_owned(), path, key };
    let (client, serving) = (kubelet.rotated_client_certificate(), kubelet.rotated_serving_certificate());
    let own = kubelet.cert_dir.join("kubelet.crt");
    let serving = match &kubelet.tls_cert_file {
        Some(given) => Some(of("tls-cert-file", given.clone(), None)),
        None if serving.exists() => Some(of(ROTATED_SERVING, serving, None)),
        None => own.exists().then(|| of(SELF_SIGNED, own, None)),
    };
    let configured = kubelet.config_documents.iter().rev().find_map(|(file, config)| {
        let pointers = ["/authentication/x509/clientCAFile", "/servingInfo/clientCA"];
        let named = pointers.iter().find_map(|pointer| config.pointer(pointer)?.as_str());
        Some(file.with_file_name("").join(named.filter(|it| !it.is_empty())?))
    });
    let authority =
        kubelet.flags.get("client-ca-file").map(|path| kubelet.working_dir.join(path)).or(configured);
    [
        kubelet.kubeconfig.clone().filter(|path| path.exists()).map(|path| of("kubeconfig", path, None)),
        client.exists().then(|| of(ROTATED_CLIENT, client, None)),
        serving,
        authority.map(|path| of("client-ca-file", path, None)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// As kubeadm and OpenShift name it, as kubespray does, and where OpenShift 3 keeps etcd's authority.
pub fn keys_beside(path: &Path) -> [PathBuf; 3] {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    [format!("{stem}.key"), format!("{stem}-key.pem"), format!("{stem}/{stem}.key")]
        .map(|name| path.with_file_name(name))
}

pub fn holds_authority(path: &Path) -> bool {
    pki::Certificate::from_file(path).is_ok_and(|found| found.first().is_some_and(|first| first.is_ca))
}
