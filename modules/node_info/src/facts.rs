//! The host, in the shape of the module's results.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use node::kubelet::{Credentials, Kubelet, Problem};
use node::manifest::{ManifestFile, Unreadable};
use node::settings::Settings;
use node::{Component, EtcdService, Host, Overrides, systemd};
use serde::Serialize;
use task::{Cause, Deadline, Failure, text};

use crate::acceptance;

/// A few small files, on a busy disk.
const READING_LIMIT: Duration = Duration::from_secs(15);
/// In a home directory. `oc` remembers there for ten minutes that an API group was missing.
const DISCOVERY_CACHES: [&str; 3] = [".kube/cache/discovery", ".kube/cache/http", ".kube/http-cache"];

#[derive(Serialize)]
pub struct Facts {
    layout: Option<&'static str>,
    node_name: String,
    is_master: bool,
    components: Vec<ComponentFacts>,
    pods: Vec<String>,
    api_proxies: Vec<String>,
    has_kubeadm: bool,
    paths: Paths,
    pub api_host: String,
    pub api_port: Option<u16>,
    apis: &'static [&'static str],
    optional_apis: &'static [&'static str],
    kubelet: KubeletFacts,
    discovery_caches: Vec<String>,
    time: i64,
}

#[derive(Default, Serialize)]
struct ComponentFacts {
    name: &'static str,
    file: Option<String>,
    path: Option<String>,
    pod: Option<String>,
    image: Option<String>,
    parked: bool,
    unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    client_urls: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Paths {
    kubeconfig: Option<String>,
    manifest_dir: Option<String>,
    cert_dir: String,
    node_kubeconfig: Option<String>,
    bootstrap_kubeconfig: Option<String>,
}

#[derive(Serialize)]
struct KubeletFacts {
    /// Empty where systemd has none of `units_tried`.
    unit: String,
    units_tried: Vec<String>,
    state: Option<String>,
    running: bool,
    starting: bool,
    disabled: bool,
    version: Option<String>,
    outdated: bool,
    credentials: CredentialFacts,
    client_certificate: &'static str,
    serving_certificate: &'static str,
    can_bootstrap: bool,
    keeps_bootstrap_kubeconfig: bool,
}

#[derive(Serialize)]
struct CredentialFacts {
    work: bool,
    problem: Option<String>,
    accepted: Option<bool>,
    stranded: bool,
    path: Option<String>,
    subject: Option<String>,
    node: Option<String>,
    not_after: Option<Timestamp>,
}

/// What is read with calls that hang on a dead mount.
struct Files {
    host: Host,
    credentials: Credentials,
    has_serving_certificate: bool,
    can_bootstrap: bool,
    discovery_caches: Vec<PathBuf>,
}

pub async fn gather(overrides: &Overrides) -> Result<Facts, Failure> {
    let files = read_files(overrides.clone()).await?;
    let Files { host, credentials, .. } = &files;
    if let Some(Unreadable { path, reason, .. }) =
        host.manifests.unreadable().next().or(credentials.unreadable().cloned())
    {
        let msg = format!(
            "What this host is cannot be told without {}: {reason}. Run as root (become: true).",
            path.display()
        );
        return Err(Failure::new(Cause::HostUnreadable, msg));
    }
    let proxies = Deadline::after(READING_LIMIT).bound(node::api_proxies(host));
    let (kubelet, etcd, proxies) =
        tokio::join!(KubeletFacts::gather(&files, overrides), host.etcd_service(), proxies);
    let static_pods = Component::ALL
        .into_iter()
        .filter_map(|component| Some(ComponentFacts::of_pod(host, component, host.manifests.of(component)?)));
    let components: Vec<_> = etcd.map(ComponentFacts::of_service).into_iter().chain(static_pods).collect();
    let (layout, node_name, api) = (host.kubelet.layout, &host.kubelet.node_name, host.api_address());
    Ok(Facts {
        layout: layout.map(|layout| layout.name),
        node_name: node_name.clone(),
        is_master: host.is_master(),
        pods: components.iter().filter_map(|it| Some(format!("{}-{node_name}", it.pod.as_ref()?))).collect(),
        components,
        api_proxies: proxies.unwrap_or_default(),
        has_kubeadm: node::is_installed("kubeadm"),
        paths: Paths::of(host),
        api_host: api.map_or(Ipv4Addr::LOCALHOST.into(), |address| address.ip()).to_string(),
        api_port: api.map(|address| address.port()),
        apis: layout.map_or(&[], |layout| layout.apis),
        optional_apis: layout.map_or(&[], |layout| layout.optional_apis),
        kubelet,
        discovery_caches: files.discovery_caches.iter().map(shown).collect(),
        time: Timestamp::now().as_second(),
    })
}

async fn read_files(overrides: Overrides) -> Result<Files, Failure> {
    let reading = tokio::task::spawn_blocking(move || {
        let host = Host::inspect(&overrides);
        let caches = std::env::home_dir().map(|home| DISCOVERY_CACHES.map(|cache| home.join(cache)));
        Files {
            credentials: host.kubelet.credentials(),
            has_serving_certificate: host.kubelet.has_serving_certificate(),
            can_bootstrap: host.kubelet.can_bootstrap(),
            discovery_caches: caches.into_iter().flatten().filter(|cache| cache.exists()).collect(),
            host,
        }
    });
    Deadline::after(READING_LIMIT).bound(reading).await.and_then(Result::ok).ok_or_else(|| {
        let msg = format!(
            "The kubelet's files were still being read after {}. Look for a hung file system, or a path that is a pipe.",
            text::duration(READING_LIMIT)
        );
        Failure::new(Cause::Stalled, msg)
    })
}

impl Facts {
    pub fn bootstrap_kubeconfig(&self) -> Option<&Path> {
        self.paths.bootstrap_kubeconfig.as_deref().map(Path::new)
    }

    pub fn summary(&self) -> String {
        let kind = if self.is_master { "a master" } else { "no master" };
        let layout = self.layout.map_or("no known layout".to_owned(), |name| format!("the layout {name}"));
        let credentials = match &self.kubelet.credentials.problem {
            Some(problem) => format!("would not start with working credentials: {problem}"),
            None => "has credentials to start with".to_owned(),
        };
        format!("{} is {kind}, with {layout}. Its kubelet {credentials}.", self.node_name)
    }
}

impl ComponentFacts {
    fn of_pod(host: &Host, component: Component, file: &ManifestFile) -> Self {
        let manifest = file.as_run();
        let usual_pod = || host.kubelet.layout?.pod_of(component).map(str::to_owned);
        let etcd = manifest.as_ref().filter(|_| component == Component::Etcd);
        Self {
            name: component.name(),
            file: Some(file.file_name()),
            path: Some(shown(&file.path)),
            image: manifest.as_ref().and_then(|manifest| Some(manifest.containers.first()?.image.clone())),
            client_urls: etcd.map(|manifest| Settings::read(manifest).etcd().own_urls()),
            pod: manifest.map(|manifest| manifest.name).or_else(usual_pod),
            parked: host.manifests.is_parked(file),
            unit: None,
        }
    }

    fn of_service(EtcdService { unit, settings }: EtcdService) -> Self {
        Self {
            name: Component::Etcd.name(),
            unit: Some(short_name(&unit.name)),
            client_urls: Some(settings.etcd().own_urls()),
            ..Self::default()
        }
    }
}

impl Paths {
    fn of(host: &Host) -> Self {
        let Kubelet { layout, manifest_dir, cert_dir, kubeconfig, bootstrap_kubeconfig, .. } = &host.kubelet;
        let or =
            |own: &Option<PathBuf>, usual: Option<&str>| own.as_ref().map(shown).or(usual.map(str::to_owned));
        Self {
            kubeconfig: host.admin_kubeconfig.as_ref().map(shown),
            manifest_dir: or(manifest_dir, layout.map(|layout| layout.manifest_dir)),
            cert_dir: shown(cert_dir),
            node_kubeconfig: or(kubeconfig, layout.map(|layout| layout.kubelet.kubeconfig)),
            // A kubelet whose flags are known to name none would not look at the usual one.
            bootstrap_kubeconfig: or(
                bootstrap_kubeconfig,
                layout.filter(|_| kubeconfig.is_none()).map(|layout| layout.kubelet.bootstrap_kubeconfig),
            ),
        }
    }
}

impl KubeletFacts {
    async fn gather(files: &Files, overrides: &Overrides) -> Self {
        let (kubelet, credentials) = (&files.host.kubelet, &files.credentials);
        let units_tried: Vec<_> = match overrides.kubelet_unit.as_ref().or(kubelet.unit.as_ref()) {
            Some(unit) => vec![short_name(unit)],
            None => kubelet.usual_units().into_iter().map(short_name).collect(),
        };
        let first_loaded = async {
            for name in &units_tried {
                if let Some(unit) = systemd::show(name).await.ok().filter(|unit| unit.is_loaded) {
                    return Some(unit);
                }
            }
            None
        };
        let (unit, version, installed, accepted) = tokio::join!(
            first_loaded,
            kubelet.version(),
            kubelet.installed_version(),
            acceptance::ask(kubelet, credentials)
        );
        let unit = unit.unwrap_or_default();
        Self {
            running: unit.is_up() || !unit.is_loaded && kubelet.process.is_some(),
            starting: unit.active_state == "activating",
            disabled: unit.file_state == "disabled",
            state: unit.is_loaded.then_some(unit.active_state),
            unit: unit.name,
            units_tried,
            outdated: version.is_some() && installed.is_some() && installed != version,
            version,
            credentials: CredentialFacts::new(credentials, accepted),
            client_certificate: match credentials {
                Credentials::Usable(_) => "present",
                Credentials::Unusable { problem: Problem::Expired { .. } | Problem::Invalid(_), .. } => {
                    "invalid"
                }
                _ => "missing",
            },
            serving_certificate: if files.has_serving_certificate { "present" } else { "missing" },
            can_bootstrap: files.can_bootstrap,
            keeps_bootstrap_kubeconfig: kubelet
                .layout
                .is_none_or(|layout| layout.kubelet.keeps_bootstrap_kubeconfig),
        }
    }
}

impl CredentialFacts {
    fn new(credentials: &Credentials, accepted: Option<Result<(), String>>) -> Self {
        let (client, problem) = match credentials {
            Credentials::Usable(client) => (client.as_ref(), accepted.clone().and_then(Result::err)),
            other => (
                None,
                Some(other.problem().map_or("it is given no kubeconfig".to_owned(), ToString::to_string)),
            ),
        };
        Self {
            work: problem.is_none(),
            problem,
            stranded: matches!(credentials, Credentials::Unusable { stranded: Some(_), .. }),
            accepted: accepted.map(|answer| answer.is_ok()),
            path: client.map(|client| shown(&client.path)),
            subject: client.map(|client| client.certificate.subject.clone()),
            node: client.and_then(|client| Some(client.certificate.node_name()?.to_owned())),
            not_after: client.map(|client| client.certificate.not_after),
        }
    }
}

fn shown(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

fn short_name(unit: impl AsRef<str>) -> String {
    unit.as_ref().trim_end_matches(".service").to_owned()
}
