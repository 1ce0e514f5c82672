//! The checks on the names and addresses that a certificate would be valid for.

use std::net::IpAddr;

use ipnet::IpNet;
use task::text::listing;

use super::{Case, Kind};
use crate::directory::{Address, Directory};
use crate::request::{Request, San};
use crate::wording::quoted;

/// The Services under which pods reach the API.
const API_SERVICES: [&str; 2] = ["kubernetes", "openshift"];

/// One entry of the option `extra_sans`.
#[derive(Clone, Debug, PartialEq)]
pub enum ExtraSan {
    Exact(Address),
    Network(IpNet),
}

impl ExtraSan {
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(network) = text.parse() {
            return Some(Self::Network(network));
        }
        match Address::parse(text) {
            Address::Name(name) if !is_host_name(&name) => None,
            address => Some(Self::Exact(address)),
        }
    }

    fn covers(&self, address: &Address) -> bool {
        match (self, address) {
            (Self::Exact(exact), _) => exact == address,
            (Self::Network(network), Address::Ip(ip)) => network.contains(ip),
            (Self::Network(_), Address::Name(_)) => false,
        }
    }
}

pub(super) fn none_for_client(case: &Case<'_>) -> Option<String> {
    (case.kind() == Some(Kind::Client) && !case.request.sans.is_empty())
        .then(|| "it asks for a client certificate with subject alternative names".to_owned())
}

pub(super) fn well_formed(case: &Case<'_>) -> Option<String> {
    let mut names_something = false;
    for san in &case.request.sans {
        match san {
            San::Other(what) => return Some(format!("it asks for {what}")),
            San::Dns(name) if name.is_empty() => {}
            San::Dns(name) if name.contains('*') => {
                return Some(format!("it asks for the wildcard {}", quoted(name)));
            }
            San::Dns(name) if !is_host_name(name) => {
                return Some(format!("it asks for {}, not a host name", quoted(name)));
            }
            San::Dns(_) | San::Ip(_) => names_something = true,
        }
    }
    (case.kind() == Some(Kind::Serving) && !names_something)
        .then(|| "it asks for a serving certificate without any name or address".to_owned())
}

pub(super) fn not_reserved(case: &Case<'_>) -> Option<String> {
    let reserved = addresses(case.request).find(|address| {
        case.directory.api_service.contains(address)
            || matches!(address, Address::Name(name) if is_api_service_name(name))
    })?;
    Some(format!("it asks for {}, under which pods reach the API", quoted(&reserved.to_string())))
}

pub(super) fn own(case: &Case<'_>) -> Option<String> {
    let entry = case.directory.node(case.node);
    let old_kubelet = case.v1beta1_only && entry.is_some_and(|it| it.kubelet_before_1_12);
    let is_own = |address: &Address| {
        *address == Address::parse(case.node)
            || entry.is_some_and(|it| it.addresses.contains(address))
            || (case.allowances.extra_sans.iter()).any(|extra| extra.covers(address))
            || (old_kubelet && old_kubelet_asks_for(address, case))
    };
    let foreign: Vec<String> = addresses(case.request)
        .filter(|address| !is_own(address))
        .map(|address| {
            let shown = quoted(&address.to_string());
            match case.directory.other_owner(&address, case.node) {
                Some(owner) => format!("{shown} (an address of Node {})", quoted(owner)),
                None => shown,
            }
        })
        .collect();
    let lack = match entry {
        Some(_) => "which neither the Node nor `extra_sans` lists",
        None => "which `extra_sans` does not list, and there is no Node yet to list it",
    };
    (!foreign.is_empty()).then(|| format!("it asks for {}, {lack}", listing(foreign)))
}

/// The addresses in an acceptable request that another Node lists too, each with that Node.
pub fn shared_addresses<'a>(
    request: &'a Request,
    node: &'a str,
    directory: &'a Directory,
) -> impl Iterator<Item = (Address, &'a str)> {
    addresses(request).filter_map(move |address| {
        let owner = directory.other_owner(&address, node)?;
        Some((address, owner))
    })
}

fn addresses(request: &Request) -> impl Iterator<Item = Address> {
    request.sans.iter().filter_map(|san| match san {
        // Clients have matched an IP address against a DNS name that spells it.
        San::Dns(name) => Some(Address::parse(name.strip_suffix('.').unwrap_or(name))),
        San::Ip(ip) => Some(Address::Ip(*ip)),
        San::Other(_) => None,
    })
}

/// Before 1.12 a kubelet asks for its host name, its (often empty) override and every local IP.
fn old_kubelet_asks_for(address: &Address, case: &Case<'_>) -> bool {
    let plausible = match address {
        Address::Ip(_) => true,
        Address::Name(name) => {
            name.is_empty() || is_short_form(name, case.node) || is_short_form(case.node, name)
        }
    };
    plausible && case.directory.other_owner(address, case.node).is_none()
}

fn is_short_form(short: &str, qualified: &str) -> bool {
    qualified.parse::<IpAddr>().is_err()
        && (qualified.split_once('.')).is_some_and(|(first, _)| first == short)
}

fn is_api_service_name(name: &str) -> bool {
    let mut labels = name.split('.');
    labels.next().is_some_and(|it| API_SERVICES.contains(&it))
        && matches!(labels.next(), None | Some("default"))
}

fn is_host_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let mut labels = name.strip_suffix('.').unwrap_or(name).split('.');
    labels.all(|label| !label.is_empty() && label.bytes().all(is_allowed))
}
