//! etcd's database: full, nearly full, or damaged.

use etcd::{Alarm, Status};
use node::Component;
use node::runtime::short_id;
use node::settings::Settings;
use task::text;

use super::commands::word;
use super::common::{last_line_with, mentions};
use super::endings::LONG_RUN;
use super::fault::{Fault, Layer};
use super::setup::Flaw;
use crate::code::Code;
use crate::evidence::{Daemon, EtcdEndpoint, Evidence};

const NEAR_PERCENT: u64 = 80;
/// In the lines with which etcd gives up on its database, its log of writes, or its snapshots.
const DAMAGE: [&str; 16] = [
    "failed to recover v3 backend",
    "recovering backend from snapshot error",
    "snapshot file doesn't exist",
    "crc mismatch",
    "invalid database",
    "checksum error",
    "freepages: failed",
    "already freed",
    "invalid page type",
    "invalid freelist page",
    "is out of range",
    "max entry size limit exceeded",
    "cannot fetch WAL",
    "wal: file not found",
    "read wal error",
    "failed to read WAL",
];
const OUTCAST: [&str; 3] =
    ["permanently removed from the cluster", "has already been bootstrapped", "member count is unequal"];
/// Only the end of a log tells why that run ended. A panic's stack takes some of it.
const LAST_LINES: usize = 120;

pub fn judge(evidence: &Evidence) -> Vec<Fault> {
    let raised = |alarm| {
        evidence.etcd.iter().find(|endpoint| endpoint.alarms.as_ref().is_some_and(|all| all.contains(&alarm)))
    };
    let corrupt = raised(Alarm::Corrupt).map(|_| {
        let summary = "etcd has raised its CORRUPT alarm: the members' data differ, and it refuses reads and writes.";
        let remedy = "Replace the member that `etcdctl alarm list` names, or restore a snapshot; only then disarm the alarm.";
        Fault::new(Code::EtcdCorrupt, Layer::EtcdAccess, summary, remedy).explaining(true)
    });
    // Only where etcd cannot be asked does its log stand in.
    let logged = last_line_with(&own_log(evidence), &["NOSPACE"]).filter(|line| {
        evidence.etcd.iter().all(|endpoint| endpoint.alarms.is_none())
            && !mentions(line, &["disarm", "deactivat"])
    });
    let full = raised(Alarm::NoSpace).or(evidence.etcd.first().filter(|_| logged.is_some())).map(|endpoint| {
        let size = endpoint.status.as_ref().map(|status| format!(" of {}", text::size(status.db_size))).unwrap_or_default();
        let summary = format!("etcd's database{size} has reached its quota, and its NOSPACE alarm refuses every write.");
        let remedy = match shrink(evidence, endpoint, "; e alarm disarm") {
            Some(command) => format!("Compact it, defragment it and disarm the alarm: {command}. If it is still too large, raise --quota-backend-bytes."),
            None => "With etcdctl, compact and defragment it, or raise --quota-backend-bytes; then disarm the alarm.".to_owned(),
        };
        let fault = Fault::new(Code::EtcdFull, Layer::EtcdSpeed, summary, remedy).showing(&logged);
        fault.explaining(evidence.after_outage || !evidence.api_works())
    });
    corrupt.into_iter().chain(full).collect()
}

pub fn near_quota(evidence: &Evidence) -> Option<Fault> {
    let quota = evidence.etcd_member.as_ref()?.settings.etcd_quota().ok()??;
    let endpoint =
        evidence.etcd.iter().find(|it| it.is_local && it.alarms.as_ref().is_some_and(Vec::is_empty))?;
    let size = endpoint.status.as_ref()?.db_size;
    let summary = format!(
        "etcd's database has {} of its quota of {}, at which it refuses every write.",
        text::size(size),
        text::size(quota)
    );
    let how = shrink(evidence, endpoint, "")
        .map(|command| format!(", at a quiet time: {command}"))
        .unwrap_or_default();
    let remedy = format!("Raise --quota-backend-bytes, or compact and defragment it{how}.");
    (size >= quota / 100 * NEAR_PERCENT)
        .then(|| Fault::new(Code::EtcdNearQuota, Layer::EtcdSpeed, summary, remedy))
}

fn shrink(evidence: &Evidence, endpoint: &EtcdEndpoint, afterwards: &str) -> Option<String> {
    let Status { revision, version, .. } = endpoint.status.as_ref()?;
    // Before 3.3, etcdctl does not find the other members by itself.
    let is_old = ["3.0", "3.1", "3.2"].iter().any(|old| version.starts_with(&format!("{old}.")));
    let urls =
        evidence.etcd.iter().filter(|other| other.url == endpoint.url || is_old && other.status.is_some());
    let urls = word(Vec::from_iter(urls.map(|it| it.url.as_str())).join(","));
    let all = if is_old { "" } else { " --cluster" };
    Some(format!(
        "`e() {{ {} --endpoints {urls} --command-timeout 5m \"$@\"; }}; e compact --physical {revision}; e defrag{all}{afterwards}`",
        etcdctl(evidence)?
    ))
}

/// The host's own, or else the one in the member's container, with the flags for a client's files.
fn etcdctl(evidence: &Evidence) -> Option<String> {
    let (settings, names) = match (evidence.pod(Component::Api), &evidence.etcd_member) {
        (Some(api), _) if evidence.has("etcdctl") => {
            (&api.settings, ["etcd-cafile", "etcd-certfile", "etcd-keyfile"])
        }
        (_, Some(member)) => (&member.settings, ["trusted-ca-file", "peer-cert-file", "peer-key-file"]),
        _ => return None,
    };
    let flags = |file: &dyn Fn(&str) -> Option<String>| {
        let given = ["cacert", "cert", "key"].into_iter().zip(names);
        String::from_iter(given.filter_map(|(flag, name)| Some(format!(" --{flag} {}", word(file(name)?)))))
    };
    if evidence.has("etcdctl") {
        return Some(format!(
            "ETCDCTL_API=3 etcdctl{}",
            flags(&|name| Some(settings.path(name)?.display().to_string()))
        ));
    }
    let id = &evidence.pod(Component::Etcd)?.containers.iter().find_map(|found| found.running())?.id;
    let enter = match evidence.runtime_state.service.unit? {
        "docker" | "cri-docker" if evidence.has("docker") => {
            format!("docker exec -e ETCDCTL_API=3 {}", short_id(id))
        }
        _ if evidence.has("crictl") => format!("crictl exec {}", short_id(id)),
        "containerd" if evidence.has("ctr") => format!("ctr -n k8s.io task exec --exec-id etcdctl {id}"),
        _ => return None,
    };
    Some(format!("{enter} etcdctl{}", flags(&|name| settings.get(name).map(str::to_owned))))
}

/// What a member's last lines say of its data, or of its place in the cluster.
pub fn why_it_exits(evidence: &Evidence, settings: &Settings, log: &[String]) -> Option<Flaw> {
    let end = &log[log.len().saturating_sub(LAST_LINES)..];
    let said = |phrases: &[&str]| {
        phrases
            .iter()
            .find(|words| end.iter().any(|line| line.contains(**words)))
            .map(|words| words.to_string())
    };
    let directory =
        settings.path("data-dir").map_or("its data directory".to_owned(), |path| path.display().to_string());
    let names_others = settings.list("initial-cluster").count() > 1;
    let endpoints = if names_others { "" } else { " --endpoints https://<another member>:2379" };
    let rejoin = format!("add the member again with `holdfast etcd rejoin{endpoints}`");
    let (why, remedy) = match (said(&DAMAGE), said(&OUTCAST)) {
        (Some(words), _) => {
            let restore = "restore the latest snapshot, which keeps this data too: `ansible-playbook -i HOSTS restore_etcd.yml \
 -e holdfast_restore_src=SNAPSHOT -e holdfast_restore_confirm=true`";
            let remedy = match super::common::may_have_other_masters(evidence) {
                true => format!("If the other members work, {rejoin}. If not, {restore}."),
                false => format!("No restart mends that: {restore}."),
            };
            (format!("its data in {directory} is damaged ({words})"), remedy)
        }
        (None, words) => (
            format!("the other members do not take it with its data in {directory} ({})", words?),
            format!("To bring it back, {rejoin}."),
        ),
    };
    Some(Flaw { why, remedy, is_sweeping: false })
}

/// What this host's member has printed in the last minutes.
pub fn own_log(evidence: &Evidence) -> Vec<String> {
    let containers = evidence.pod(Component::Etcd).into_iter().flat_map(|pod| &pod.containers);
    let journal = own_unit(evidence).into_iter().flat_map(|daemon| &daemon.journal);
    let recent = journal.filter(|line| evidence.since(line.at) < LONG_RUN).map(|line| line.text.clone());
    containers.flat_map(|found| found.recent_log.clone()).chain(recent).collect()
}

pub fn own_unit(evidence: &Evidence) -> Option<&Daemon> {
    evidence.etcd_member.as_ref()?.daemon.as_ref()
}
