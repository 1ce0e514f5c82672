//! Acts on the ledger until the nodes have joined: approves what is acceptable, and asks the kubelets.

use std::cell::RefCell;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::value::RawValue;
use task::Run;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::api::{APPROVAL_REASON, Api, Probe, Verdict};
use crate::heartbeat::Moment;
use crate::ledger::Ledger;
use crate::member::{Answer, Claim, Member, PROMPT_ANSWER, Standing, Step};
use crate::policy::shared_addresses;
use crate::results::Approval;
use crate::wording::quoted;

/// Enough to keep an API server busy, and a small part of the 200 writes that it admits at once.
const APPROVALS_AT_ONCE: usize = 16;
/// A probe that hangs stops counting, or a few filtered ports would keep healthy kubelets unasked.
const PROBES_AT_ONCE: usize = 16;
/// Each unanswering kubelet adds this to the pause of all, which makes 50 probes a second at most.
const PROBE_SPACING: Duration = Duration::from_millis(20);
/// A kubelet that answered longer ago than this, when the last node is done, is asked again.
const ANSWER_LIFE: Duration = Duration::from_secs(5);

/// The ledger, and a bell that rings when it has changed.
pub struct Shared {
    pub ledger: RefCell<Ledger>,
    changed: Notify,
}

impl Shared {
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger: RefCell::new(ledger), changed: Notify::new() }
    }

    pub fn update(&self, change: impl FnOnce(&mut Ledger, Instant)) {
        change(&mut self.ledger.borrow_mut(), Instant::now());
        self.changed.notify_one();
    }
}

/// One approval on its way.
struct Order {
    approval: Approval,
    uid: String,
    checked: Box<RawValue>,
    warnings: Vec<String>,
}

pub struct Approver<'a> {
    api: &'a Api,
    shared: &'a Shared,
    run: &'a Run,
    wait: bool,
    approved: Vec<Approval>,
    /// Set by a 429, which is meant for all approvals and not only the one that got it.
    throttled_until: Instant,
    /// When every node was found done, and the old answers began to be renewed.
    confirming_since: Option<Instant>,
    /// In the order of the ledger's members.
    shown_steps: Vec<Option<Step>>,
}

impl<'a> Approver<'a> {
    pub fn new(api: &'a Api, shared: &'a Shared, run: &'a Run, wait: bool) -> Self {
        let shown_steps = vec![None; shared.ledger.borrow().members.len()];
        Self {
            api,
            shared,
            run,
            wait,
            approved: Vec::new(),
            throttled_until: Instant::now(),
            confirming_since: None,
            shown_steps,
        }
    }

    /// Returns when the job is done; the caller enforces the deadline.
    pub async fn work(&mut self) {
        let (api, shared) = (self.api, self.shared);
        let (mut approvals, mut probes) = (FuturesUnordered::new(), FuturesUnordered::new());
        loop {
            let now = Instant::now();
            let mut agenda = Agenda { now, next: None };
            {
                let ledger = &mut *shared.ledger.borrow_mut();
                if self.is_done(ledger, now) {
                    return;
                }
                if !api.deadline.has_passed() {
                    let orders = self.due_approvals(ledger, APPROVALS_AT_ONCE - approvals.len(), &mut agenda);
                    approvals.extend(orders.into_iter().map(|order| async move {
                        (api.approve(&order.approval.csr, order.approval.kind, &order.checked).await, order)
                    }));
                    let nodes = self.due_probes(ledger, &mut agenda);
                    probes
                        .extend(nodes.into_iter().map(|node| async move { (api.probe(&node).await, node) }));
                }
            }
            tokio::select! {
                Some((verdict, order)) = approvals.next() => self.approval_ended(order, verdict),
                Some((probe, node)) = probes.next() => self.probe_ended(&node, probe),
                () = shared.changed.notified() => {}
                () = sleep_until(agenda.next.unwrap_or(now)), if agenda.next.is_some() => {}
            }
        }
    }

    /// What was approved, or in check mode would be.
    pub fn into_approved(mut self) -> Vec<Approval> {
        let ledger = self.shared.ledger.borrow();
        for (member, claim) in ledger.claims() {
            let is_unconfirmed = claim.outcome_unknown || claim.approval.in_flight;
            let bears_our_mark =
                claim.csr.status.condition("Approved").is_some_and(|it| it.reason == APPROVAL_REASON);
            if (is_unconfirmed && bears_our_mark)
                || (self.run.check_mode() && claim.standing == Standing::Acceptable)
            {
                Order::new(&ledger, member, claim).into_iter().for_each(|order| self.record(order));
            } else if is_unconfirmed && claim.standing.rank() == 0 {
                let name = quoted(&claim.csr.metadata.name);
                self.run.warn(format!(
                    "No reply told what became of the approval of CSR {name}; it may have gone through."
                ));
            }
        }
        self.approved
    }

    fn is_done(&mut self, ledger: &mut Ledger, now: Instant) -> bool {
        if !(ledger.csrs.known && ledger.nodes.known) {
            return false;
        }
        if self.run.check_mode() {
            let was_asked = |member: &Member| member.node_uid.is_none() || member.answer.is_some();
            let has_looked = ledger.members.values().all(was_asked)
                && (ledger.leases.known || ledger.leases.trouble.is_some());
            return (has_looked || !self.wait)
                && ledger.claims().all(|(_, it)| it.standing != Standing::Unjudged);
        }
        if !self.wait {
            return !ledger.claims().any(|(_, claim)| claim.needs_approval());
        }
        let mut all_joined = true;
        for (member, shown) in ledger.members.values().zip(&mut self.shown_steps) {
            let step = ledger.step(member, now);
            if shown.replace(step) != Some(step) {
                self.run.progress(&member.name, step.describe());
            }
            all_joined &= step == Step::Done;
            if !matches!(step, Step::Done | Step::Kubelet) {
                self.confirming_since = None;
            }
        }
        // Age counts from the start of the confirmation, so that a long one still ends.
        all_joined && !ledger.forget_answers(*self.confirming_since.get_or_insert(now), ANSWER_LIFE)
    }

    fn due_approvals(&self, ledger: &mut Ledger, room: usize, agenda: &mut Agenda) -> Vec<Order> {
        if self.run.check_mode() || !agenda.is_due(Some(self.throttled_until)) {
            return Vec::new();
        }
        let orders: Vec<Order> = (ledger.claims())
            .filter(|(_, claim)| {
                claim.standing == Standing::Acceptable && agenda.is_due(claim.approval.due(agenda.now))
            })
            .filter_map(|(member, claim)| Order::new(ledger, member, claim))
            .take(room)
            .collect();
        for order in &orders {
            if let Some(claim) = ledger.claim_mut(&order.approval.node, &order.uid) {
                claim.approval.in_flight = true;
            }
        }
        orders
    }

    fn due_probes(&self, ledger: &mut Ledger, agenda: &mut Agenda) -> Vec<String> {
        if !self.wait {
            return Vec::new();
        }
        let under_way = ledger.members.values().filter(|it| it.probe.in_flight).filter_map(|it| it.asked_at);
        let counting = under_way.filter(|at| !agenda.is_due(Some(*at + PROMPT_ANSWER))).count();
        let room = PROBES_AT_ONCE.saturating_sub(counting);
        let mut due: Vec<&mut Member> = (ledger.members.values_mut())
            .filter(|member| member.needs_probe() && agenda.is_due(member.probe.due(agenda.now)))
            .collect();
        // Longest overdue first, so that kubelets that hang cannot starve the others.
        due.sort_by_key(|member| member.probe.not_before);
        let begin = |member: &mut Member| {
            (member.probe.in_flight, member.asked_at) = (true, Some(agenda.now));
            member.name.clone()
        };
        due.into_iter().take(room).map(begin).collect()
    }

    fn approval_ended(&mut self, order: Order, verdict: Verdict) {
        let (ledger, now) = (&mut *self.shared.ledger.borrow_mut(), Instant::now());
        if let Some(claim) = ledger.claim_mut(&order.approval.node, &order.uid) {
            claim.approval.pause(now, Duration::ZERO);
            match &verdict {
                Verdict::Approved => {
                    claim.outcome_unknown = false;
                    if claim.standing.rank() == 0 {
                        claim.standing = Standing::Approved;
                    }
                }
                Verdict::Failed { setback, may_have_worked } => {
                    self.throttled_until = self.throttled_until.max(now + setback.retry_after);
                    claim.outcome_unknown |= may_have_worked;
                    if !setback.cut_short {
                        claim.approval_error = Some(setback.failure.clone());
                    }
                }
                Verdict::Changed(_) | Verdict::Gone => claim.approval_error = None,
            }
        }
        match verdict {
            Verdict::Approved => self.record(order),
            Verdict::Changed(current) => {
                ledger.csr_read_again(&order.approval.node, &order.uid, &current, now)
            }
            Verdict::Gone => ledger.csr_gone(&order.approval.node, &order.uid),
            Verdict::Failed { .. } => {}
        }
    }

    fn probe_ended(&mut self, node: &str, probe: Probe) {
        let (ledger, now) = (&mut *self.shared.ledger.borrow_mut(), Instant::now());
        if let Some(server) = probe.server_time {
            ledger.server_time = Some(Moment { server, local: now });
        }
        let unanswering = ledger.members.values().filter(|it| it.needs_probe()).count();
        let Some(member) = ledger.members.get_mut(node) else { return };
        let spacing = PROBE_SPACING.saturating_mul(unanswering.try_into().unwrap_or(u32::MAX));
        member.probe.pause(now, spacing.max(probe.retry_after));
        if matches!(probe.answer, Some(Answer::Healthy(_))) {
            member.probe.hurry();
        } else {
            self.confirming_since = None;
        }
        member.answer = probe.answer.or(member.answer.take());
    }

    fn record(&mut self, Order { approval, warnings, .. }: Order) {
        self.run.mark_changed();
        let verb = if self.run.check_mode() { "would approve" } else { "approved" };
        self.run.note(format!("{}: {verb} {} CSR {}", approval.node, approval.kind.name(), approval.csr));
        warnings.iter().for_each(|warning| self.run.warn(warning));
        self.approved.push(approval);
    }
}

impl Order {
    fn new(ledger: &Ledger, member: &Member, claim: &Claim) -> Option<Self> {
        let (node, metadata) = (&member.name, &claim.csr.metadata);
        let warning = |(address, owner)| {
            format!(
                "The serving certificate of {node} holds {address}, which Node {owner} lists too. If they \
                 are not the same host, one of them can pose as the other."
            )
        };
        Some(Self {
            approval: Approval { csr: metadata.name.clone(), node: node.clone(), kind: claim.kind()? },
            uid: metadata.uid.clone(),
            checked: claim.raw.clone(),
            warnings: shared_addresses(claim.request.as_ref().ok()?, node, &ledger.directory)
                .map(warning)
                .collect(),
        })
    }
}

/// Remembers the earliest of the times that have not come yet.
struct Agenda {
    now: Instant,
    next: Option<Instant>,
}

impl Agenda {
    fn is_due(&mut self, time: Option<Instant>) -> bool {
        let Some(time) = time else { return false };
        if time > self.now {
            self.next = Some(self.next.map_or(time, |next| next.min(time)));
        }
        time <= self.now
    }
}
