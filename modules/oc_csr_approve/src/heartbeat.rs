//! Can the kubelet reach the API? Judged from the times that it writes there.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// Four missed renewals: the kubelet's default for its Lease, and the node controller's patience.
const DEFAULT_VALIDITY: Duration = Duration::from_secs(40);

/// One place where a kubelet writes the time: its Lease, or its Node's `Ready` condition.
///
/// The time comes from the node's clock. Seeing it advance is proof that needs no clock, so a
/// node whose clock is wrong costs one renewal more and is not stranded.
#[derive(Clone, Copy, Debug)]
pub struct Beat {
    written: Timestamp,
    valid_for: Duration,
    seen_advancing: Option<Instant>,
    /// When it came into being, if that was while we watched.
    seen_appearing: Option<Instant>,
}

/// One moment by the server's clock and by ours.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub server: Timestamp,
    pub local: Instant,
}

impl Moment {
    pub fn advanced_to(self, local: Instant) -> Self {
        let server = self.server.checked_add(local - self.local);
        Self { server: server.unwrap_or(self.server), local }
    }
}

impl Beat {
    /// `watching`: this is news, and not part of the first list.
    pub fn next(
        previous: Option<Self>,
        written: Option<Timestamp>,
        valid_seconds: Option<u32>,
        watching: bool,
        now: Instant,
    ) -> Option<Self> {
        let written = written?;
        Some(Self {
            written,
            valid_for: valid_seconds.map_or(DEFAULT_VALIDITY, |it| Duration::from_secs(it.into())),
            seen_advancing: previous
                .and_then(|it| (written > it.written).then_some(now).or(it.seen_advancing)),
            seen_appearing: previous.map_or(watching.then_some(now), |it| it.seen_appearing),
        })
    }

    fn is_current(&self, now: Moment) -> bool {
        now.server.duration_since(self.written).unsigned_abs() <= self.valid_for
            || (self.seen_advancing).is_some_and(|at| now.local - at <= self.valid_for)
    }

    /// The time that it holds cannot tell: the node's clock may be ahead.
    fn was_written_after(&self, time: Instant) -> bool {
        self.seen_advancing.or(self.seen_appearing).is_some_and(|at| at > time)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Heartbeat {
    pub lease: Option<Beat>,
    pub status: Option<Beat>,
}

impl Heartbeat {
    pub fn latest(&self) -> Option<Timestamp> {
        self.beats().map(|beat| beat.written).max()
    }

    /// Whether a beat is current and, if `since` is given, was written after that.
    pub fn is_alive(&self, now: Moment, since: Option<Instant>) -> bool {
        (self.beats()).any(|beat| beat.is_current(now) && since.is_none_or(|it| beat.was_written_after(it)))
    }

    fn beats(&self) -> impl Iterator<Item = &Beat> {
        self.lease.iter().chain(&self.status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubelet_is_alive_by_the_servers_clock_or_when_seen_renewing() {
        let start = Instant::now();
        let time = |second: i64| Timestamp::from_second(1_000_000 + second).unwrap();
        let at = |second: u8| Moment {
            server: time(second.into()),
            local: start + Duration::from_secs(second.into()),
        };
        // (seen at, time written)…, asked at, written after, alive
        type Row = (&'static [(u8, i64)], u8, Option<u8>, bool);
        let table: [(&str, Row); 12] = [
            ("fresh", (&[(0, -5)], 0, None, true)),
            ("stale", (&[(0, -41)], 0, None, false)),
            ("goes stale", (&[(0, -5)], 36, None, false)),
            ("far in the future", (&[(0, 600)], 0, None, false)),
            ("slow clock", (&[(0, -600), (10, -590)], 11, None, true)),
            ("slow and stopped", (&[(0, -600), (10, -590)], 51, None, false)),
            ("set back", (&[(0, -5), (1, -600)], 2, None, false)),
            ("before the request", (&[(0, -5)], 3, Some(1), false)),
            ("after the request", (&[(0, -5), (5, 5)], 6, Some(1), true)),
            ("fast clock, before the request", (&[(0, 25)], 3, Some(1), false)),
            ("first written after the request", (&[(2, 2)], 3, Some(1), true)),
            ("slow, renewed", (&[(0, -30), (5, -20)], 6, Some(1), true)),
        ];
        for (name, (readings, now, since, alive)) in table {
            let lease = readings.iter().fold(None, |beat, &(seen, written)| {
                Beat::next(beat, Some(time(written)), None, seen > 0, at(seen).local)
            });
            let heartbeat = Heartbeat { lease, status: None };
            assert_eq!(heartbeat.is_alive(at(now), since.map(|it| at(it).local)), alive, "{name}");
        }
    }
}
