//! Ending the cluster's sole API server once it has closed its listener. It serves no new client
//! from then on, yet open watches keep it alive for its whole grace period.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use crate::flags::Flags;
use crate::kubelet::Kubelet;
use crate::manifest::Manifest;
use crate::settings::Settings;
use crate::{Component, sockets};
use cluster::{Client, ConnectionOptions};
use serde_json::Value;
use task::Deadline;

/// For the requests that are in flight when the listener closes.
const DRAIN: Duration = Duration::from_secs(3);
/// The API may be the very thing that hangs.
const ASK_LIMIT: Duration = Duration::from_secs(2);
/// Each look reads the cgroup of every process.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Which of a pod's containers have had their time since they closed.
#[derive(Clone, Default)]
pub struct Hurry {
    /// `None` for a pod that is not to be hurried.
    drain: Option<Duration>,
    /// By container ID: when it was last looked at, and since when it has not listened.
    looks: BTreeMap<String, (Instant, Option<Instant>)>,
}

impl Hurry {
    /// `manifests` are all that a running container may be from, and `commands` what the runtime says that they run.
    pub async fn decide(manifests: &[&Manifest], commands: &[&[String]], kubelet: &Kubelet) -> Self {
        // Another container, such as an audit log's shipper, may need the time.
        let is_api = |it: &&Manifest| it.component() == Some(Component::Api) && it.containers.len() == 1;
        if !manifests.iter().all(is_api) {
            return Self::default();
        }
        let settings: Vec<_> = manifests.iter().map(|manifest| Settings::read(manifest)).collect();
        let flags: Vec<_> = commands.iter().map(|command| Flags::parse(command)).collect();
        let drain =
            drain_time(settings.iter().flat_map(Settings::iter).chain(flags.iter().flat_map(Flags::iter)));
        let is_sole = drain.is_some() && is_sole(&settings, kubelet).await;
        log::debug!("the API server may be ended {drain:?} after it closes; it is the only one: {is_sole}");
        Self { drain: drain.filter(|_| is_sole), ..Self::default() }
    }

    pub fn is_drained(&mut self, id: &str) -> bool {
        let Some(drain) = self.drain else { return false };
        let (now, last) = (Instant::now(), self.looks.get(id).copied());
        if last.is_some_and(|(at, _)| now < at + LOOK_EVERY) {
            return false;
        }
        let is_closed = sockets::container_listens(id) == Some(false);
        let closed_since = is_closed.then(|| last.and_then(|(_, since)| since).unwrap_or(now));
        self.looks.insert(id.to_owned(), (now, closed_since));
        closed_since.is_some_and(|since| now >= since + drain)
    }

    /// Never returns for a pod that is not to be hurried.
    pub async fn drained(mut self, id: &str) {
        while !self.is_drained(id) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

/// How long a server with these flags gets after it has closed, or `None` for all its grace period. The
/// `--shutdown-*` flags that are not read here keep the listener open.
pub fn drain_time<'a>(flags: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Duration> {
    flags.into_iter().try_fold(DRAIN, |drain, flag| match flag {
        (_, "") | ("audit-log-mode", "blocking" | "blocking-strict") => Some(drain),
        // Buffered audit events are flushed last of all.
        ("audit-log-mode" | "audit-webhook-config-file" | "audit-dynamic-configuration", _) => None,
        ("shutdown-watch-termination-grace-period", "0") => Some(drain),
        ("shutdown-watch-termination-grace-period", period) => {
            let period: Duration = period.parse::<jiff::SignedDuration>().ok()?.try_into().ok()?;
            Some(drain.max(period.saturating_add(DRAIN)))
        }
        _ => Some(drain),
    })
}

/// By the endpoints of the `kubernetes` service, which each server keeps itself in. Without an answer, by
/// having no load balancer and a single etcd.
async fn is_sole(settings: &[Settings], kubelet: &Kubelet) -> bool {
    let admin = kubelet.layout.and_then(|layout| layout.admin_kubeconfig).map(std::path::PathBuf::from);
    let Some(kubeconfig) = admin.filter(|path| path.exists()).or(kubelet.kubeconfig.clone()) else {
        return false;
    };
    let options = ConnectionOptions { kubeconfig: Some(kubeconfig), ..ConnectionOptions::default() };
    let Ok(client) = Client::new(&options, Deadline::after(ASK_LIMIT)) else { return false };
    let own = sockets::own_addresses();
    let is_own = |address: &str| {
        address.parse().is_ok_and(|ip: IpAddr| own.iter().any(|it| it.network.addr() == ip))
            || settings.iter().any(|it| it.get("advertise-address") == Some(address))
    };
    match client.get_json::<Value>("/api/v1/namespaces/default/endpoints/kubernetes").await {
        Ok(endpoints) => matches!(addresses(&endpoints)[..], [only] if is_own(only)),
        Err(_) => {
            let server = client.server().host.as_str();
            // A virtual address is this host's own too, while kube-vip or keepalived holds it here.
            let is_direct =
                |it: &Settings| it.get("advertise-address").unwrap_or(&kubelet.node_name) == server;
            settings.iter().all(|it| is_direct(it) && it.list("etcd-servers").count() == 1)
        }
    }
}

fn addresses(endpoints: &Value) -> Vec<&str> {
    let subsets = endpoints["subsets"].as_array().into_iter().flatten();
    let addresses = subsets.flat_map(|subset| subset["addresses"].as_array().into_iter().flatten());
    addresses.filter_map(|address| address["ip"].as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auditing_and_shutdown_flags_are_respected() {
        for (line, seconds) in [
            ("--secure-port=6443 --shutdown-delay-duration=70s", Some(3)),
            ("--audit-log-path=/a --audit-log-mode=blocking --audit-webhook-config-file=", Some(3)),
            ("--audit-log-mode=batch", None),
            ("--audit-log-mode=$(MODE)", None),
            ("--audit-webhook-config-file /a", None),
            ("--shutdown-watch-termination-grace-period=1m10s", Some(73)),
            ("--shutdown-watch-termination-grace-period=0", Some(3)),
            ("--shutdown-watch-termination-grace-period=soon", None),
        ] {
            let flags = Flags::parse(&line.split(' ').collect::<Vec<_>>());
            assert_eq!(drain_time(flags.iter()), seconds.map(Duration::from_secs), "{line}");
        }
    }
}
