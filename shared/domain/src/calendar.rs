//! Times on a recipient's own clock.
//!
//! A time that the clocks skip counts as the same length after the change: 02:30 is 03:30. A time that
//! they repeat counts only the first time.

use jiff::{
    ToSpan,
    civil::{self, Weekday},
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

use crate::time::{DAY, Time};

/// A time of day, on every day or on some days of the week.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calendar {
    at: TimeOfDay,
    /// Every day, if it is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    days: Vec<Day>,
}

impl Calendar {
    pub fn new(at: &str, days: &[String]) -> Result<Self, InvalidCalendar> {
        let days = days.iter().cloned().map(Day::try_from).collect::<Result<_, _>>()?;
        Ok(Calendar { at: at.to_owned().try_into()?, days })
    }

    /// The first such time that is later than `time`.
    pub fn next_after(&self, time: Time, zone: &TimeZone) -> Time {
        // From the day before, whose time a change of the clocks can push past midnight.
        let dates = zone.to_datetime((time - DAY).timestamp()).date().series(1.day()).take(16);
        dates
            .filter(|date| self.days.is_empty() || self.days.contains(&Day(date.weekday())))
            .filter_map(|date| instant(date.to_datetime(self.at.0), zone))
            .find(|next| *next > time)
            .unwrap_or(time)
    }
}

/// `None` only at the very ends of the calendar.
pub fn instant(local: civil::DateTime, zone: &TimeZone) -> Option<Time> {
    zone.to_timestamp(local).ok().map(Time::from)
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidCalendar {
    #[error("`{0}` is not a time of day, like 08:00")]
    Time(String),
    #[error("`{0}` is not a day of the week, like mon")]
    Day(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct TimeOfDay(pub civil::Time);

impl TryFrom<String> for TimeOfDay {
    type Error = InvalidCalendar;
    fn try_from(text: String) -> Result<Self, InvalidCalendar> {
        let time = format!("{:0>5}", text.trim()).parse();
        time.map(TimeOfDay).map_err(|_| InvalidCalendar::Time(text))
    }
}

impl From<TimeOfDay> for String {
    fn from(time: TimeOfDay) -> String {
        time.0.strftime("%H:%M").to_string()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Day(pub Weekday);

impl TryFrom<String> for Day {
    type Error = InvalidCalendar;
    fn try_from(text: String) -> Result<Self, InvalidCalendar> {
        let written = text.trim().to_lowercase();
        let mut days = Weekday::Monday.cycle_forward().take(7).map(Day);
        days.find(|day| written.len() >= 3 && day.name().starts_with(&written))
            .ok_or(InvalidCalendar::Day(text))
    }
}

impl Day {
    fn name(self) -> &'static str {
        ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
            [self.0.to_monday_zero_offset() as usize]
    }
}

impl From<Day> for String {
    fn from(day: Day) -> String {
        day.name()[..3].to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(at: &str, days: &[&str], zone: &str, after: &str) -> String {
        let days: Vec<_> = days.iter().map(|day| day.to_string()).collect();
        let calendar = Calendar::new(at, &days).unwrap();
        calendar.next_after(after.parse().unwrap(), &TimeZone::get(zone).unwrap()).to_string()[..16]
            .to_owned()
    }

    #[test]
    fn a_time_of_day_follows_the_clocks_when_they_change() {
        let vienna = |at, after| next(at, &[], "Europe/Vienna", after);
        assert_eq!(vienna("09:00", "2027-03-27T07:00:00Z"), "2027-03-27T08:00");
        assert_eq!(vienna("09:00", "2027-03-27T08:00:00Z"), "2027-03-28T07:00");
        // Skipped, so it is 03:30.
        assert_eq!(vienna("02:30", "2027-03-27T12:00:00Z"), "2027-03-28T01:30");
        // Repeated, and only the first counts.
        assert_eq!(vienna("02:30", "2027-10-30T12:00:00Z"), "2027-10-31T00:30");
        assert_eq!(vienna("02:30", "2027-10-31T00:30:00Z"), "2027-11-01T01:30");
    }

    #[test]
    fn days_are_those_of_the_zone() {
        let monday = |zone| next("09:00", &["Monday"], zone, "2027-01-03T12:00:00Z");
        assert_eq!(monday("Pacific/Auckland"), "2027-01-03T20:00");
        assert_eq!(monday("America/Los_Angeles"), "2027-01-04T17:00");
        assert_eq!(next("09:00", &["mon"], "UTC", "2027-01-04T09:00:00Z"), "2027-01-11T09:00");
    }
}
