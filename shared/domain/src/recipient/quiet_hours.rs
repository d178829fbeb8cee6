//! Hours in which a recipient is not to be disturbed, on their own clock.

use jiff::{
    ToSpan,
    civil::{self},
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

use crate::{
    calendar::{Day, TimeOfDay},
    time::Time,
};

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
