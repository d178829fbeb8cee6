//! Hours in which a recipient is not to be disturbed, on their own clock.

use jiff::{
    ToSpan,
    civil::{self, Weekday},
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

use crate::time::Time;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QuietHours {
    #[schema(value_type = String, example = "22:00")]
    from: TimeOfDay,
    #[schema(value_type = String, example = "08:00")]
    to: TimeOfDay,
    /// The days on which a window starts; every day if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>, example = json!(["mon"]))]
    days: Option<Vec<Day>>,
}

#[derive(Debug, thiserror::Error)]
enum InvalidQuietHours {
    #[error("`{0}` is not a time of day, like 08:00")]
    Time(String),
    #[error("`{0}` is not a day of the week, like mon")]
    Day(String),
}

impl QuietHours {
    /// The end of the window that covers `now`. Equal `from` and `to` make an empty window.
    pub fn until(&self, now: Time, zone: &TimeZone) -> Option<Time> {
        let today = now.timestamp().to_zoned_datetime(zone.clone()).date();
        let instant = |date: civil::Date, time: TimeOfDay| {
            zone.to_timestamp(date.to_datetime(time.0)).ok().map(Time::from)
        };
        [today.yesterday().ok()?, today].into_iter().find_map(|day| {
            let applies = self.days.as_ref().is_none_or(|days| days.contains(&Day(day.weekday())));
            let last_day = day.checked_add(i64::from(self.to.0 < self.from.0).days()).ok()?;
            let window = instant(day, self.from)?..instant(last_day, self.to)?;
            (applies && window.contains(&now)).then_some(window.end)
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct TimeOfDay(civil::Time);

impl TryFrom<String> for TimeOfDay {
    type Error = InvalidQuietHours;
    fn try_from(text: String) -> Result<Self, InvalidQuietHours> {
        let time = format!("{:0>5}", text.trim()).parse();
        time.map(TimeOfDay).map_err(|_| InvalidQuietHours::Time(text))
    }
}

impl From<TimeOfDay> for String {
    fn from(time: TimeOfDay) -> String {
        time.0.strftime("%H:%M").to_string()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Day(Weekday);

impl TryFrom<String> for Day {
    type Error = InvalidQuietHours;
    fn try_from(text: String) -> Result<Self, InvalidQuietHours> {
        let written = text.trim().to_lowercase();
        let mut days = Weekday::Monday.cycle_forward().take(7).map(Day);
        days.find(|day| written.len() >= 3 && day.name().starts_with(&written))
            .ok_or(InvalidQuietHours::Day(text))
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

    fn until(hours: &str, now: &str) -> Option<String> {
        let hours: QuietHours = serde_json::from_str(hours).unwrap();
        let zone = TimeZone::get("America/Chicago").unwrap();
        hours.until(now.parse().unwrap(), &zone).map(|time| time.timestamp().to_string())
    }

    #[test]
    fn the_end_follows_the_local_clock_across_the_autumn_change() {
        let hours = r#"{"from": "22:00", "to": "8:00"}"#;
        assert_eq!(until(hours, "2025-11-01T04:00:00Z").unwrap(), "2025-11-01T13:00:00Z");
        assert_eq!(until(hours, "2025-11-02T04:00:00Z").unwrap(), "2025-11-02T14:00:00Z");
        assert_eq!(until(hours, "2025-11-02T14:00:00Z"), None);
    }

    #[test]
    fn days_name_the_day_a_window_starts_on() {
        let hours = r#"{"from": "22:00", "to": "08:00", "days": ["Monday"]}"#;
        assert!(until(hours, "2025-11-04T03:00:00-06:00").is_some());
        assert!(until(hours, "2025-11-03T03:00:00-06:00").is_none());
    }
}
