//! How this host reaches etcd: as the options say, else as its own member is set up, else as its API server is.

use std::num::ParseIntError;
use std::path::PathBuf;

use etcd::{Access, Address, Client, EtcdError};
use task::{Args, Cause, Failure, Kind, OptionSpec};

use crate::component::Component;
use crate::host::Host;
use crate::overrides::Overrides;
use crate::settings::Settings;

/// etcd's own, unless `--quota-backend-bytes` says otherwise.
pub const DEFAULT_QUOTA: u64 = 2 << 30;

pub const ACCESS_OPTIONS: &[OptionSpec] = &[
    OptionSpec::new(
        "endpoints",
        Kind::List,
        "The client URLs of some members. Else this host's member, or those of its API server.",
    ),
    OptionSpec::new("ca_cert", Kind::Path, "The authority of the members' certificates."),
    OptionSpec::new("client_cert", Kind::Path, "A client certificate."),
    OptionSpec::new("client_key", Kind::Path, "Its key, unless that is in the same file."),
    OptionSpec::new("manifest_dir", Kind::Path, "The directory of static pod manifests."),
];

#[derive(Clone, Debug, Default)]
pub struct AccessOptions {
    endpoints: Vec<String>,
    ca_cert: Option<PathBuf>,
    credential: Option<(PathBuf, PathBuf)>,
    pub overrides: Overrides,
}

pub struct Found {
    pub access: Access,
    /// Those of this host's member.
    pub settings: Option<Settings>,
}

impl AccessOptions {
    pub fn from_args(args: &Args) -> Result<Self, Failure> {
        let endpoints = args.list("endpoints");
        if let Some(error) = endpoints.iter().find_map(|url| Address::of(url).err()) {
            return Err(Failure::invalid_options(format!(
                "In endpoints, {error}, such as https://10.0.0.1:2379."
            )));
        }
        let credential = match (args.optional::<PathBuf>("client_cert"), args.optional("client_key")) {
            (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
            (None, Some(_)) => {
                return Err(Failure::invalid_options("client_key is given without client_cert"));
            }
            (None, None) => None,
        };
        let overrides = Overrides { manifest_dir: args.optional("manifest_dir"), ..Overrides::default() };
        Ok(Self { endpoints, ca_cert: args.optional("ca_cert"), credential, overrides })
    }

    /// Reads the certificates as they are now.
    pub async fn find(&self, host: &Host) -> Result<Found, Failure> {
        if self.endpoints.is_empty() {
            host.manifests.require_readable()?;
        }
        let settings = host.etcd_settings().await;
        let api = host
            .manifests
            .of(Component::Api)
            .and_then(|file| file.as_run())
            .map(|it| Settings::read(&it))
            .unwrap_or_default();
        let config = settings.as_ref().map(Settings::etcd);
        let mut urls = self.endpoints.clone();
        if urls.is_empty() {
            urls.extend(config.iter().filter_map(|config| config.own_urls().into_iter().next()));
            urls.extend(Vec::from_iter(
                api.list("etcd-servers").map(str::to_owned).filter(|url| !urls.contains(url)),
            ));
        }
        if urls.is_empty() {
            let msg =
                "This host has neither an etcd member nor an API server that names one. Give endpoints.";
            return Err(Failure::new(Cause::EtcdNotFound, msg));
        }
        let authority = self
            .ca_cert
            .clone()
            .or_else(|| config.as_ref()?.trusted_ca_file.clone())
            .or_else(|| api.path("etcd-cafile"));
        if authority.is_none() && !self.endpoints.iter().all(|url| url.starts_with("http:")) {
            return Err(Failure::invalid_options("This host has no authority for etcd. Give ca_cert."));
        }
        let client = match (&self.credential, &config) {
            (None, Some(config)) => {
                Client::of(&etcd::Config { trusted_ca_file: authority, ..config.clone() })
            }
            (given, _) => {
                let credential =
                    given.clone().or_else(|| api.path("etcd-certfile").zip(api.path("etcd-keyfile")));
                Client::new(
                    authority.as_deref(),
                    credential.as_ref().map(|(certificate, key)| (&**certificate, &**key)),
                )
            }
        };
        let client = client.map_err(|error| match error {
            EtcdError::Expired(_) => {
                Failure::new(Cause::CertificateExpired, format!("{error}. Run renew_certificates.yml."))
            }
            _ => Failure::new(Cause::Credentials, format!("etcd cannot be asked: {error}.")),
        })?;
        let local = config.filter(|_| self.endpoints.is_empty());
        Ok(Found { access: Access { client, urls, local }, settings })
    }
}

impl Settings {
    /// None if it is switched off, as a negative value does.
    pub fn etcd_quota(&self) -> Result<Option<u64>, ParseIntError> {
        Ok(match self.get("quota-backend-bytes").unwrap_or("0").parse::<i64>()? {
            0 => Some(DEFAULT_QUOTA),
            bytes => bytes.try_into().ok(),
        })
    }
}
