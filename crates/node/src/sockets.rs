//! This host's addresses, and which process listens on which TCP port.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

const LISTEN_STATE: &str = "0A";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listener {
    pub address: SocketAddr,
    inode: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    pub pid: u32,
    /// The program's short name. Its arguments may hold secrets.
    pub name: String,
}

pub fn listeners() -> Vec<Listener> {
    listeners_in("/proc/net")
}

fn listeners_in(network: &str) -> Vec<Listener> {
    let tables = ["tcp", "tcp6"].into_iter().flat_map(|table| File::open(format!("{network}/{table}")));
    // The kernel lists listening sockets first, and a master has tens of thousands of others.
    tables
        .flat_map(|table| BufReader::new(table).lines().skip(1).map_while(|line| listener(&line.ok()?)))
        .collect()
}

pub fn listening() -> Vec<SocketAddr> {
    listeners().into_iter().map(|listener| listener.address).collect()
}

/// One address of this host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwnAddress {
    pub interface: String,
    /// The address, with the length of its network's prefix.
    pub network: IpNet,
    pub is_up: bool,
    pub has_carrier: bool,
}

pub fn own_addresses() -> Vec<OwnAddress> {
    let ip = |address: SockaddrStorage| -> Option<IpAddr> {
        let four = address.as_sockaddr_in().map(|four| four.ip().into());
        four.or(address.as_sockaddr_in6().map(|six| six.ip().into()))
    };
    let addresses = nix::ifaddrs::getifaddrs().into_iter().flatten().filter_map(|found| {
        Some(OwnAddress {
            network: IpNet::with_netmask(ip(found.address?)?, ip(found.netmask?)?).ok()?,
            is_up: found.flags.contains(InterfaceFlags::IFF_UP),
            has_carrier: found.flags.contains(InterfaceFlags::IFF_RUNNING),
            interface: found.interface_name,
        })
    });
    addresses.collect()
}

impl Listener {
    pub fn owner(&self) -> Option<Owner> {
        let pid = pids().find(|pid| socket_inodes(*pid).contains(&self.inode))?;
        let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
        Some(Owner { pid, name: task::text::printable(name.trim()) })
    }
}

pub(crate) fn is_listening(pid: u32) -> bool {
    let inodes = socket_inodes(pid);
    listeners().iter().any(|listener| inodes.contains(&listener.inode))
}

/// Every runtime names a container's cgroup after its ID.
pub(crate) fn is_in_container(pid: u32, id: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|it| it.contains(id))
}

/// Whether any process of the container listens. `None` where none of its sockets can be seen.
pub fn container_listens(id: &str) -> Option<bool> {
    let listens = |pid: u32| {
        let inodes = Some(socket_inodes(pid)).filter(|inodes| !inodes.is_empty())?;
        Some(
            listeners_in(&format!("/proc/{pid}/net")).iter().any(|listener| inodes.contains(&listener.inode)),
        )
    };
    pids().filter(|pid| is_in_container(*pid, id)).filter_map(listens).max()
}

pub(crate) fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn socket_inodes(pid: u32) -> HashSet<u64> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let targets = descriptors.flat_map(|descriptor| fs::read_link(descriptor.path()));
    targets
        .filter_map(|target| target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok())
        .collect()
}

fn listener(line: &str) -> Option<Listener> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [_, local, _, LISTEN_STATE, _, _, _, _, _, inode, ..] = fields[..] else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
    // The address is printed as 32-bit words in the machine's byte order.
    let words =
        address.as_bytes().chunks(8).map(|word| u32::from_str_radix(str::from_utf8(word).ok()?, 16).ok());
    let bytes: Vec<u8> = words.collect::<Option<Vec<_>>>()?.into_iter().flat_map(u32::to_ne_bytes).collect();
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => IpAddr::from(four),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?).to_canonical(),
    };
    let address = SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?);
    Some(Listener { address, inode: inode.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listening_socket_leads_to_its_process() {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = socket.local_addr().unwrap();
        let found = listeners().into_iter().find(|listener| listener.address == address).unwrap();
        assert_eq!(found.owner().unwrap().pid, std::process::id());
        assert!(is_listening(std::process::id()));
    }

    #[test]
    fn a_damaged_row_is_a_listener_only_in_that_state() {
        let row = "0: 00000000000000000000000000000000:20FB 0:0000 0A 0:0 00:0 0 0 0 4711 1";
        assert_eq!(listener(row).unwrap().address, "[::]:8443".parse().unwrap());
        for mutant in crate::fixtures::mutants(row) {
            assert!(listener(&mutant).is_none() || mutant.contains(LISTEN_STATE));
        }
    }
}
