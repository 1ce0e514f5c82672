//! Riding out an API server that restarts or is overloaded.

use std::time::{Duration, Instant};

use task::{Cause, Deadline, Run};

use crate::backoff::Backoff;
use crate::error::ApiError;

/// A server that has just started turns credentials away until it has loaded its roles.
const REFUSAL: Duration = Duration::from_secs(3);
const REFUSAL_AFTER_OUTAGE: Duration = Duration::from_secs(15);

/// The errors of one kind of request since it last worked.
#[derive(Debug, Default)]
pub struct Trouble {
    error: Option<ApiError>,
    /// When the first and the latest of the refusals in a row came. Only a later one shows that the first has lasted.
    refusals: Option<(Instant, Instant)>,
    saw_outage: bool,
}

impl Trouble {
    pub fn note(&mut self, error: ApiError) {
        use Cause::*;
        let is_refusal =
            matches!(error.cause(), Credentials | Unauthorized | Forbidden | Tls | CertificateExpired);
        let now = Instant::now();
        self.refusals = is_refusal.then(|| (self.refusals.map_or(now, |(first, _)| first), now));
        self.saw_outage |= !is_refusal;
        // A request that the deadline cut short says less than the one before it.
        if !error.timed_out() || self.error.is_none() {
            self.error = Some(error);
        }
    }

    /// A request got through. An outage is remembered, since another server may still be starting.
    pub fn clear(&mut self) {
        (self.error, self.refusals) = (None, None);
    }

    pub fn error(&self) -> Option<&ApiError> {
        self.error.as_ref()
    }

    /// The error, if the last request was turned away for its credentials.
    pub fn refusal(&self) -> Option<&ApiError> {
        self.refusals.and(self.error())
    }

    /// The error, once it is clear that waiting will not end it.
    pub fn lasting(&self) -> Option<&ApiError> {
        let limit = if self.saw_outage { REFUSAL_AFTER_OUTAGE } else { REFUSAL };
        let is_lasting = |error: &&ApiError| {
            matches!(error.status(), Some(400 | 404 | 405 | 415 | 422))
                || self.refusals.is_some_and(|(first, latest)| latest - first >= limit)
        };
        self.error.as_ref().filter(is_lasting)
    }
}

/// Repeats `attempt` until it works, its error lasts, or the deadline has passed.
pub async fn until<T>(
    deadline: Deadline,
    run: &Run,
    mut attempt: impl AsyncFnMut() -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    let (mut trouble, mut backoff) = (Trouble::default(), Backoff::default());
    loop {
        let error = match attempt().await {
            Ok(answer) if trouble.error.is_none() => return Ok(answer),
            Ok(answer) => {
                run.progress("api", "answering");
                return Ok(answer);
            }
            Err(error) => error,
        };
        let pause = backoff.next_pause().max(error.retry_after().unwrap_or_default());
        run.progress("api", error.cause().code());
        trouble.note(error);
        if trouble.lasting().is_none() {
            deadline.sleep(pause).await;
        }
        if let Some(error) = trouble.lasting().or(trouble.error().filter(|_| deadline.has_passed())) {
            return Err(error.clone());
        }
    }
}
