//! etcd, asked the way this host's API reaches it: the same names, the same certificates.

use std::net::{IpAddr, SocketAddr};

use cluster::tls::{self, Identity, Trust};
use futures_util::future::{join_all, select_ok};
use node::manifest::{Manifest, Role};
use node::settings::Settings;
use tokio::net::TcpStream;

use super::kubeconfig::host_and_port;
use super::watch::Watch;
use crate::evidence::{EtcdAnswer, EtcdEndpoint, Evidence};

const STATUS: &str = "/etcdserverpb.Maintenance/Status";

#[derive(Clone, PartialEq, prost::Message)]
struct StatusReply {
    #[prost(uint64, tag = "4")]
    leader: u64,
}

/// The settings that give the URLs, the authority, the certificate and the key.
const AS_THE_API: [&str; 4] = ["etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile"];
const AS_A_PEER: [&str; 4] = ["advertise-client-urls", "trusted-ca-file", "peer-cert-file", "peer-key-file"];

pub async fn ask(evidence: &Evidence, watch: &Watch) -> Vec<EtcdEndpoint> {
    let (manifest, [urls, authority, certificate, key]) =
        match (evidence.pod(Role::Api), evidence.pod(Role::Etcd)) {
            (Some(api), _) => (&api.manifest, AS_THE_API),
            (None, Some(etcd)) => (&etcd.manifest, AS_A_PEER),
            (None, None) => return Vec::new(),
        };
    let settings = Settings::of(manifest);
    let (trust, identity) = match credentials(&settings, [authority, certificate, key]) {
        Ok(credentials) => credentials,
        Err(reason) => {
            watch.miss("etcd", reason);
            return Vec::new();
        }
    };
    let endpoints = settings.list(urls).into_iter().map(async |url| {
        let (host, port) = host_and_port(url)?;
        let endpoint = |is_local, answer| {
            Some(EtcdEndpoint { url: url.to_owned(), host: host.clone(), is_local, answer })
        };
        let addresses = match alias(manifest, &host) {
            Some(address) => vec![address],
            None => match watch.resolve(&host).await? {
                Ok(addresses) => addresses,
                Err(reason) => return endpoint(false, EtcdAnswer::Unresolved(reason)),
            },
        };
        let is_local = addresses.iter().any(|ip| evidence.is_own(*ip));
        let dials = addresses.iter().map(|ip| Box::pin(TcpStream::connect(SocketAddr::new(*ip, port))));
        let stream = match watch.listen(url, select_ok(dials)).await? {
            Ok(Ok((stream, _))) => stream,
            Ok(Err(error)) => return endpoint(is_local, EtcdAnswer::Unreachable(error.to_string())),
            Err(_) => {
                return endpoint(is_local, EtcdAnswer::Unreachable("the connection timed out".to_owned()));
            }
        };
        let status = async {
            let reply: Result<StatusReply, _> = match url.starts_with("https") {
                true => {
                    let secured =
                        tls::handshake(stream, &trust, &[host.clone()], identity.as_ref(), &["h2"]).await;
                    node::grpc::unary(secured.map_err(|error| error.to_string())?, STATUS, ()).await
                }
                false => node::grpc::unary(stream, STATUS, ()).await,
            };
            reply.map_err(|status| status.message().to_owned())
        };
        let answer = match watch.listen(url, status).await? {
            Ok(Ok(StatusReply { leader: 0 })) => EtcdAnswer::NoLeader,
            Ok(Ok(_)) => EtcdAnswer::Healthy,
            Ok(Err(reason)) => EtcdAnswer::Rejected(reason),
            Err(waited) => EtcdAnswer::Silent(waited),
        };
        endpoint(is_local, answer)
    });
    join_all(endpoints).await.into_iter().flatten().collect()
}

fn credentials(settings: &Settings, names: [&str; 3]) -> Result<(Trust, Option<Identity>), String> {
    let read = |name| {
        let pem =
            settings.file(name).map(|path| task::file::read_bytes(&path, cluster::certificate::PEM_LIMIT));
        pem.transpose().map_err(|error| error.to_string())
    };
    let [authority, certificate, key] = names.map(read);
    let trust = match authority? {
        Some(pem) => Trust::from_pem(&pem, names[0]).map_err(|error| format!("{} {error}", names[0]))?,
        None => Trust::anyone(),
    };
    let identity = certificate?.zip(key?).map(|(certificate, key)| Identity::from_pem(&certificate, &key));
    Ok((trust, identity.transpose().map_err(|error| format!("{} {error}", names[1]))?))
}

/// The pod's own /etc/hosts may know a name that the host's does not.
fn alias(manifest: &Manifest, host: &str) -> Option<IpAddr> {
    let aliases = manifest.document["spec"]["hostAliases"].as_array()?;
    let names_host = |alias: &&serde_json::Value| {
        alias["hostnames"].as_array().is_some_and(|names| names.contains(&host.into()))
    };
    aliases.iter().find(names_host)?["ip"].as_str()?.parse().ok()
}
