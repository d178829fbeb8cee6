//! Instants, lengths of time, and the clock that everything else is given.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::Duration,
};

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is not a date and time with an offset, like 2027-01-31T09:00:00Z")]
pub struct InvalidTime(String);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is not a length of time up to ten years, like 30s, 5m, 2h or 7d")]
pub struct InvalidPeriod(String);

/// An instant, stored as milliseconds since 1970 and shown as RFC 3339.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time(pub i64);

impl Time {
    /// How long after `earlier` this is; zero if it is not after.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0).unsigned_abs())
    }

    pub fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Time(timestamp.as_millisecond())
    }
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, duration: Duration) -> Time {
        Time(self.0 + duration.as_millis() as i64)
    }
}

impl Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, duration: Duration) -> Time {
        Time(self.0 - duration.as_millis() as i64)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = InvalidTime;
    fn from_str(text: &str) -> Result<Self, InvalidTime> {
        text.trim().parse::<Timestamp>().map(Time::from).map_err(|_| InvalidTime(text.to_owned()))
    }
}

/// A length of time as people write it: `5s`, `1h 30m`, `30 days`. A day is 24 hours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = InvalidPeriod;
    fn from_str(text: &str) -> Result<Self, InvalidPeriod> {
        text.trim()
            .parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .and_then(Duration::try_from)
            .ok()
            .filter(|duration| *duration <= DAY * 3660)
            .map(Period)
            .ok_or_else(|| InvalidPeriod(text.to_owned()))
    }
}

impl TryFrom<String> for Period {
    type Error = InvalidPeriod;
    fn try_from(text: String) -> Result<Self, InvalidPeriod> {
        text.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> String {
        format!("{}s {}ms", period.0.as_secs(), period.0.subsec_millis())
    }
}

/// A length of time that may be negative, in milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Delay(i64);

impl Delay {
    pub fn is_negative(self) -> bool {
        self.0 < 0
    }
}

impl Add<Delay> for Time {
    type Output = Time;
    fn add(self, delay: Delay) -> Time {
        Time(self.0 + delay.0)
    }
}

impl TryFrom<String> for Delay {
    type Error = InvalidPeriod;
    fn try_from(text: String) -> Result<Self, InvalidPeriod> {
        let (sign, length) = text.trim().strip_prefix('-').map_or((1, &*text), |rest| (-1, rest));
        Ok(Delay(sign * length.parse::<Period>()?.0.as_millis() as i64))
    }
}

impl From<Delay> for String {
    fn from(delay: Delay) -> String {
        let length = String::from(Period(Duration::from_millis(delay.0.unsigned_abs())));
        if delay.is_negative() { format!("-{length}") } else { length }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_read_as_people_write_them_and_survive_packing() {
        for (text, length) in [("5s", SECOND * 5), ("1h 30m", MINUTE * 90), ("30d", DAY * 30)] {
            let period: Period = text.parse().unwrap();
            assert_eq!(period.0, length);
            assert_eq!(String::from(period).parse(), Ok(period));
        }
        for text in ["5", "-1h", "1 month", "9999d"] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_without_an_offset_is_refused_rather_than_guessed() {
        assert_eq!("1970-01-01 01:00:01+01:00".parse(), Ok(Time(1000)));
        assert!("1970-01-01T00:00:01".parse::<Time>().is_err());
        assert_eq!(Time(1000).to_string(), "1970-01-01T00:00:01.000Z");
    }
}
