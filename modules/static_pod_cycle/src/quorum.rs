//! Taking this host's turn to stop its etcd member.

use std::time::{Duration, Instant};

use node::etcd::{Attempt, Health, LOCK_KEY, Lock, Member, Settings, Survey, Verdict};
use node::manifest::Manifest;
use task::{Cause, Deadline, Failure};

use crate::pod::Host;

/// An election takes OpenShift 3's etcd up to 5 s, and a split vote takes another.
const LONGEST_ELECTION: Duration = Duration::from_secs(15);
/// Each try asks every member.
const RETRY: Duration = Duration::from_millis(500);

pub struct Turn<'a> {
    host: &'a Host<'a>,
    manifest: Manifest,
    member: Option<Member>,
    lock: Option<Lock>,
    leaderless_since: Option<Instant>,
    is_hopeless: bool,
}

impl<'a> Turn<'a> {
    pub fn new(manifest: Manifest, host: &'a Host<'a>) -> Self {
        Self { host, manifest, member: None, lock: None, leaderless_since: None, is_hopeless: false }
    }

    /// One try. After `Ok` the member may be stopped; the error says why not yet.
    pub async fn take(&mut self) -> Result<(), Failure> {
        let Some(survey) = self.judge().await? else { return Ok(()) };
        if let Some(lock) = &self.lock
            && lock.is_held().await
        {
            return Ok(());
        }
        self.lock = Some(self.acquire(&survey).await?);
        // The last holder may have stopped its member after the survey.
        let verdict = self.judge().await;
        if verdict.is_err() {
            self.end().await;
        }
        verdict.map(drop)
    }

    /// Whether the last refusal is one that waiting cannot change.
    pub fn is_hopeless(&self) -> bool {
        self.is_hopeless
    }

    /// Tries until the deadline. In check mode it only asks, and takes no lock.
    pub async fn await_turn(&mut self, deadline: Deadline) -> Result<(), Failure> {
        loop {
            let verdict =
                if self.host.run.check_mode() { self.judge().await.map(drop) } else { self.take().await };
            match verdict {
                Err(_) if !self.is_hopeless && !deadline.has_passed() => deadline.sleep(RETRY).await,
                verdict => return verdict,
            }
        }
    }

    /// The next master must not begin while this member is still catching up.
    pub async fn member_is_back(&self, manifest: &Manifest) -> Result<(), String> {
        if self.lock.is_none() {
            return Ok(());
        }
        match Member::new(Settings::read(manifest)).health().await {
            Health::Healthy | Health::Learner => Ok(()),
            Health::Leaderless => Err("the etcd member has no leader".into()),
            Health::Down => Err("the etcd member does not serve clients".into()),
            Health::Expired(why) | Health::Unknown(why) => {
                Err(format!("the etcd member has not rejoined: {why}"))
            }
        }
    }

    pub async fn end(&mut self) {
        if let Some(lock) = self.lock.take() {
            lock.release().await;
        }
    }

    /// The survey if the member may be stopped under the lock, `None` if it may without.
    async fn judge(&mut self) -> Result<Option<Survey>, Failure> {
        let (options, run) = (self.host.options, self.host.run);
        if options.force {
            run.warn("force is set, so etcd's quorum was not checked.");
            return Ok(None);
        }
        let survey = self.member().survey().await;
        let verdict = survey.verdict();
        self.leaderless_since =
            (verdict == Verdict::Leaderless).then(|| self.leaderless_since.unwrap_or_else(Instant::now));
        self.is_hopeless = !options.wait && matches!(verdict, Verdict::Spare | Verdict::WouldLose(_));
        let go_on = |why: &str| {
            run.warn(format!("Going on without a quorum check of etcd: {why}."));
            Ok(None)
        };
        let (state, msg) = match verdict {
            Verdict::Spare if options.wait => return Ok(Some(survey)),
            Verdict::NothingToLose(why) => return go_on(&why),
            Verdict::Leaderless if self.leaderless_since.is_some_and(|since| since.elapsed() >= LONGEST_ELECTION) => {
                return go_on("it has no leader, and so no quorum to lose");
            }
            Verdict::Spare => (
                "needs wait or force",
                "With wait false, masters cannot take turns to stop their etcd members. Set wait, or force.".into(),
            ),
            Verdict::Leaderless => (
                "no leader, waiting for an election",
                "etcd has no leader, and time ran out before that could be told from an election. Raise timeout, or set force.".into(),
            ),
            Verdict::WouldLose(why) => (
                "cannot spare this member yet",
                format!("Stopping this member would cost etcd its quorum: {why}. Bring the others back first, or set force."),
            ),
            Verdict::Unknown(why) => (
                "not answering",
                format!("It is not known whether etcd can spare this member: {why}. Check the members by hand, then set force."),
            ),
        };
        run.progress("etcd quorum", state);
        Err(Failure::new(Cause::Quorum, msg))
    }

    async fn acquire(&mut self, survey: &Survey) -> Result<Lock, Failure> {
        let holder = format!("{} (process {})", self.host.kubelet.node_name, std::process::id());
        let attempt = async { Lock::take(self.member().client()?, survey, &holder).await };
        match attempt.await {
            Ok(Attempt::Taken(lock)) => {
                self.host.run.progress("etcd quorum", "this member can be spared, and has its turn");
                Ok(lock)
            }
            Ok(Attempt::HeldBy(holder)) => {
                self.host.run.progress("etcd quorum", format!("waiting for the turn of {holder} to end"));
                let msg = format!(
                    "{holder} is cycling its etcd member, and holds {LOCK_KEY}. Let it finish, or raise timeout."
                );
                Err(Failure::new(Cause::Locked, msg))
            }
            Err(error) => Err(Failure::new(
                Cause::Quorum,
                format!(
                    "The lock by which masters take turns cannot be had from etcd: {error}. Mend that, or set force."
                ),
            )),
        }
    }

    fn member(&mut self) -> &mut Member {
        self.member.get_or_insert_with(|| Member::new(Settings::read(&self.manifest)))
    }
}
