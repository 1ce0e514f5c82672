//! Why is a node still not there at the deadline? From the ledger to a cause, without I/O.

#[cfg(test)]
mod tests;

use task::text::{self, listing};
use task::{Cause, Failure, Finding};
use tokio::time::Instant;

use crate::ledger::Ledger;
use crate::member::{Answer, Claim, Member, NO_ANSWER, PROMPT_ANSWER, Standing, Step};
use crate::near::{NearMatches, Sighting};
use crate::policy::{Kind, Rule};
use crate::wording::quoted;

/// How openshift-ansible's module begins this message; people search their logs for it.
const NO_CSR: &str = "Could not find csr for nodes: ";
/// `nodes` in the result explains every node; the message and the findings stay readable.
const CAUSES_IN_MESSAGE: usize = 3;
const FINDINGS: usize = 20;

/// What holds one node up.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub node: String,
    pub cause: Cause,
    summary: String,
    remedy: String,
}

impl Obstacle {
    fn new(member: &Member, cause: Cause, summary: String, remedy: impl Into<String>) -> Self {
        Self { node: member.name.clone(), cause, summary, remedy: remedy.into() }
    }

    fn of_api(member: &Member, failure: &Failure) -> Self {
        Self::new(member, failure.cause, failure.msg.clone(), "")
    }

    pub fn message(&self) -> String {
        format!("{} {}", self.summary, self.remedy).trim_end().to_owned()
    }
}

/// One failure for all nodes, or `None` if there is no obstacle.
pub fn failure(obstacles: &[Obstacle]) -> Option<Failure> {
    let mut ordered: Vec<&Obstacle> = obstacles.iter().collect();
    ordered.sort_by_key(|it| it.cause != Cause::CsrMissing);
    let cause = ordered.first()?.cause;

    let mut groups: Vec<Vec<&Obstacle>> = Vec::new();
    for obstacle in &ordered {
        match groups.iter_mut().find(|group| group[0].cause == obstacle.cause) {
            Some(group) => group.push(obstacle),
            None => groups.push(vec![obstacle]),
        }
    }
    let sentences = groups.iter().take(CAUSES_IN_MESSAGE).map(|group| {
        let names = |from: usize| listing(group[from..].iter().map(|it| &it.node));
        match (group[0].cause, group.len()) {
            (Cause::CsrMissing, _) => format!("{NO_CSR}{}. {}", names(0), group[0].message()),
            (_, 1) => group[0].message(),
            _ => format!("{} The same cause holds up {}.", group[0].message(), names(1)),
        }
    });
    let msg = sentences.collect::<Vec<_>>().join(" ");
    let findings = (ordered.iter().filter(|it| !it.remedy.is_empty()).take(FINDINGS))
        .map(|it| Finding::new(it.cause.code(), &it.summary, &it.remedy));
    Some(Failure { cause, msg, findings: findings.collect() })
}

/// `None` if the node has joined.
pub fn obstacle(ledger: &Ledger, member: &Member, now: Instant) -> Option<Obstacle> {
    let find = |test: fn(&Claim) -> bool| member.claims.values().find(|claim| test(claim));
    Some(match ledger.step(member, now) {
        Step::Done => return None,
        Step::Approval => not_approved(ledger, member, find(Claim::needs_approval)?),
        Step::Signer => not_issued(member, find(Claim::awaits_signer)?),
        Step::Request | Step::Registration => unregistered(ledger, member),
        Step::Kubelet => unanswering(ledger, member, now),
        Step::Heartbeat => silent(ledger, member),
    })
}

fn not_approved(ledger: &Ledger, member: &Member, claim: &Claim) -> Obstacle {
    let unread = ledger.api_service.trouble.as_ref().filter(|_| claim.standing == Standing::Unjudged);
    match claim.approval_error.as_ref().or(unread) {
        Some(failure) => Obstacle::of_api(member, failure),
        None => Obstacle::new(
            member,
            Cause::CsrNotApproved,
            format!("The time ran out before {} was approved.", title(member, claim)),
            "Run again, with a longer `timeout` if the API is slow; if this persists, something keeps \
             changing the CSR.",
        ),
    }
}

fn unregistered(ledger: &Ledger, member: &Member) -> Obstacle {
    if let Some(obstacle) = stuck_csr(member, Kind::Client) {
        return obstacle;
    }
    let issued = newest(member, |it| it.standing == Standing::Issued);
    if let Some(claim) = issued {
        let summary = format!("{} was issued, but no such Node has registered.", title(member, claim));
        let remedy = "Read the kubelet's journal on that host: it must reach the API, and register under \
            that very name.";
        return Obstacle::new(member, Cause::NodeNotRegistered, capitalised(summary), remedy);
    }
    stuck_csr(member, Kind::Serving).unwrap_or_else(|| no_client_csr(&ledger.near, member))
}

fn no_client_csr(near: &NearMatches, member: &Member) -> Obstacle {
    let node = &member.name;
    let (summary, remedy) = renamed(near, node).unwrap_or_else(|| {
        let others = match listing(near.unrelated().map(quoted)) {
            none if none.is_empty() => none,
            names => format!(", though others are pending, such as those of {names}"),
        };
        (
            format!("No client CSR came from {node}{others}."),
            "Check that its kubelet runs, reaches the API with valid bootstrap credentials, and goes by \
             that name."
                .to_owned(),
        )
    });
    Obstacle::new(member, Cause::CsrMissing, summary, remedy)
}

/// The summary and remedy if the node seems to be there under another name.
fn renamed(near: &NearMatches, node: &str) -> Option<(String, String)> {
    let seen = |sighting: &Sighting| match sighting {
        Sighting::PendingCsr(name) => {
            format!("No client CSR came from {node}, but one did from {}.", quoted(name))
        }
        Sighting::Node(name) => {
            format!("No client CSR came from {node}, but there is a Node {}.", quoted(name))
        }
    };
    if let Some(alike) = near.alike(node) {
        let remedy = "If that is the same host, give the name that its kubelet uses, or set the kubelet's \
            --hostname-override.";
        return Some((seen(alike), remedy.to_owned()));
    }
    let remedy =
        format!("If that is this host, its host name is not set: set it to {node} and restart its kubelet.");
    Some((seen(near.localhost()?), remedy))
}

fn unanswering(ledger: &Ledger, member: &Member, now: Instant) -> Obstacle {
    let error = match &member.answer {
        Some(Answer::NotAsked(failure)) => return Obstacle::of_api(member, failure),
        Some(Answer::Unreachable(error)) => error.as_str(),
        _ if member.asked_at.is_some_and(|at| at + PROMPT_ANSWER <= now) => NO_ANSWER,
        _ => {
            let summary = format!("The kubelet of {} was not asked in time.", member.name);
            return Obstacle::new(member, Cause::KubeletUnreachable, summary, "Allow a longer `timeout`.");
        }
    };
    let node = &member.name;
    let about_tls = ["tls:", "x509:"].iter().any(|mark| error.contains(mark));
    let has_issued =
        |kind| newest(member, |it| it.kind() == Some(kind) && it.standing == Standing::Issued).is_some();
    let unreachable = format!("The API cannot reach the kubelet of {node}: {error}.");

    // A CSR explains this only if the kubelet lacks that certificate. Without its client
    // certificate it may not listen at all.
    let lacking = [
        (Kind::Serving, about_tls || !has_issued(Kind::Serving)),
        (Kind::Client, !member.heartbeat.is_alive(ledger.clock(now), None)),
    ];
    let mut kinds = lacking.into_iter().filter_map(|(kind, lacks)| lacks.then_some(kind));
    if let Some(mut obstacle) = kinds.find_map(|kind| stuck_csr(member, kind)) {
        obstacle.summary = format!("{} {unreachable}", obstacle.summary);
        return obstacle;
    }
    if about_tls && !has_issued(Kind::Serving) {
        let summary = format!(
            "No serving CSR came from {node}, whose kubelet has no certificate that the API accepts: {error}."
        );
        let remedy = "Check that the kubelet has serverTLSBootstrap on and can reach the API; it may ask \
            30 s after it got its client certificate.";
        return Obstacle::new(member, Cause::CsrMissing, summary, remedy);
    }
    let remedy = match ledger.near.alike(node) {
        _ if about_tls => "Check that the API trusts the signer's CA and dials an address in the \
            certificate; restart the kubelet to make it ask anew."
            .to_owned(),
        Some(Sighting::PendingCsr(name)) => format!(
            "A CSR came from {}: check whether the host has \
            changed its name.",
            quoted(name)
        ),
        _ => "Check that the kubelet runs, that the masters resolve the Node's address, and that its port \
            (10250) is open to them."
            .to_owned(),
    };
    Obstacle::new(member, Cause::KubeletUnreachable, unreachable, remedy)
}

fn silent(ledger: &Ledger, member: &Member) -> Obstacle {
    let writes_no_lease = ledger.directory.node(&member.name).is_some_and(|it| it.kubelet_before_1_12);
    if let Some(failure) = ledger.leases.trouble.as_ref().filter(|_| !writes_no_lease) {
        return Obstacle::of_api(member, failure);
    }
    stuck_csr(member, Kind::Client).unwrap_or_else(|| {
        let last = (member.heartbeat.latest())
            .map_or_else(|| "could not be read".to_owned(), |time| format!("is of {time:.0}"));
        let request = match newest(member, |it| it.kind() == Some(Kind::Client) && it.wanted_since.is_some())
        {
            Some(claim) => format!("although CSR {} was issued", quoted(&claim.csr.metadata.name)),
            None => "and it has no client CSR pending".to_owned(),
        };
        let summary = format!(
            "The kubelet of {} answers but does not reach the API: its last heartbeat {last}, {request}.",
            member.name
        );
        let remedy = "Read its journal; if its client certificate has expired, restart it with a valid \
            bootstrap kubeconfig.";
        Obstacle::new(member, Cause::KubeletSilent, summary, remedy)
    })
}

/// A kubelet waits on its latest request only, so older ones explain nothing.
fn stuck_csr(member: &Member, kind: Kind) -> Option<Obstacle> {
    let claim = newest(member, |it| it.kind().is_none_or(|its| its == kind))?;
    let title = capitalised(title(member, claim));
    match &claim.standing {
        Standing::Refused(refusal) => {
            let remedy = match refusal.rule {
                Rule::OwnSans => "If the host really has that name or address, add it to `extra_sans`.",
                Rule::Requestor if kind == Kind::Client => {
                    "If that user is meant to bootstrap nodes, add it to `requestors`."
                }
                _ => {
                    "No kubelet asks for that: find out who did, and check that the node's own kubelet runs."
                }
            };
            let summary = format!("{title} was refused: {}.", refusal.reason);
            Some(Obstacle::new(member, Cause::CsrRefused, summary, remedy))
        }
        Standing::Denied => Some(Obstacle::new(
            member,
            Cause::CsrDenied,
            format!("{title} was denied{}.", grounds(claim, "Denied")),
            "Find out who denied it; then delete that CSR and restart the kubelet, so that it asks again.",
        )),
        Standing::Approved | Standing::Failed => Some(not_issued(member, claim)),
        Standing::Unjudged | Standing::Acceptable | Standing::Issued => None,
    }
}

fn not_issued(member: &Member, claim: &Claim) -> Obstacle {
    let title = capitalised(title(member, claim));
    let (summary, remedy) = match claim.standing {
        Standing::Failed => (
            format!("{title} is approved, but the signer failed on it{}.", grounds(claim, "Failed")),
            "Read the controller manager's log; then delete that CSR and restart the kubelet.",
        ),
        _ => (
            format!("{title} is approved, but no certificate was issued for it."),
            "Check that the signer is running: the controller manager, with its cluster-signing-cert-file \
             and key.",
        ),
    };
    Obstacle::new(member, Cause::CsrNotIssued, summary, remedy)
}

/// Times have whole seconds. Within one, an issued CSR is the one that the kubelet got.
fn newest(member: &Member, test: impl Fn(&Claim) -> bool) -> Option<&Claim> {
    let candidates = member.claims.values().filter(|claim| test(claim));
    candidates.max_by_key(|it| {
        (it.csr.metadata.creation_timestamp, it.standing == Standing::Issued, it.standing.rank())
    })
}

fn title(member: &Member, claim: &Claim) -> String {
    let kind = claim.kind().map(|kind| format!("{} ", kind.name())).unwrap_or_default();
    format!("the {kind}CSR {} of {}", quoted(&claim.csr.metadata.name), member.name)
}

fn capitalised(mut sentence: String) -> String {
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    sentence
}

fn grounds(claim: &Claim, kind: &str) -> String {
    let condition = claim.csr.status.condition(kind);
    match condition.map(|it| text::excerpt(&format!("{} {}", it.reason, it.message), 200)) {
        Some(words) if !words.is_empty() => format!(" ({words})"),
        _ => String::new(),
    }
}
