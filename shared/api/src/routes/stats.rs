//! The counters.

use axum::{Json, response::Response};
use jiff::{ToSpan, civil::Date, tz::TimeZone};
use serde::Deserialize;
use tocsin_core::operations::{Breakdown, Dimension, Slice};
use tocsin_domain::{
    channel::Channel,
    counts::{Counter, Counts},
    scope::TenantScope,
    time::Time,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Listing, Paging, Params, Read},
    problem::Result,
    services::App,
    views::{Stats, StatsRow},
};

/// The most dates in one request, and how many a breakdown by date has unless it says.
const MAX_DAYS: i32 = 366;
const USUAL_DAYS: i32 = 30;

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(stats)).routes(routes!(breakdown))
}

/// Count everything since the stack was made.
///
/// Exact once work has settled, which takes up to a minute. Trimming does not lower a count.
#[utoipa::path(
    get, path = "/notifications/stats", security(("key" = ["read"])),
    responses((status = 200, body = Stats)),
)]
async fn stats(app: App, caller: Read) -> Result<Json<Stats>> {
    let counts = app.statistics.totals(&caller.scope).await?;
    Ok(Json(Stats {
        templates: app.catalog.rules,
        recipients: counts.get(Counter::Recipients),
        messages: counts.get(Counter::Messages),
        sent_messages: counts.get(Counter::Sent),
        failed_messages: counts.get(Counter::Failed),
        skipped_messages: counts.get(Counter::Skipped),
        cancelled_messages: counts.get(Counter::Cancelled),
        read_messages: counts.get(Counter::Read),
        processed_events: counts.get(Counter::Events),
        ignored_events: counts.get(Counter::Ignored),
        delivery_attempts: counts.get(Counter::Attempts),
    }))
}

/// A UTC date, or a time that falls on it.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, format = Date)]
struct Day(Date);

#[derive(Debug, thiserror::Error)]
#[error("expected a date, like 2027-01-31")]
struct InvalidDay;

impl Day {
    fn of(time: Time) -> Day {
        Day(TimeZone::UTC.to_datetime(time.timestamp()).date())
    }
}

impl TryFrom<String> for Day {
    type Error = InvalidDay;
    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        let day = text.parse().map(Day::of).or_else(|_| text.trim().parse().map(Day));
        day.or(Err(InvalidDay))
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Grouping {
    /// Any of `tenant`, `date`, `type` and `channel`, with commas between.
    by: Option<String>,
    r#type: Option<String>,
    #[param(inline)]
    channel: Option<Channel>,
    /// Without this, all time; or, with `until` or by date, 30 days.
    #[param(inline)]
    since: Option<Day>,
    /// Included.
    #[param(inline)]
    until: Option<Day>,
}

impl Grouping {
    fn into_query(self, scope: TenantScope, now: Time) -> Result<Breakdown> {
        let dimension = |name: &str| match name.trim().to_lowercase().as_str() {
            "tenant" => Ok(Dimension::Tenant),
            "date" => Ok(Dimension::Date),
            "type" => Ok(Dimension::Type),
            "channel" => Ok(Dimension::Channel),
            _ => Err(Problem::bad_request("`by` takes tenant, date, type and channel")),
        };
        let by = self
            .by
            .iter()
            .flat_map(|by| by.split(','))
            .map(dimension)
            .collect::<Result<Vec<_>>>()?;
        let last = self.until.unwrap_or(Day::of(now)).0;
        let first =
            self.since.map_or(last.saturating_sub((USUAL_DAYS - 1).days()), |since| since.0);
        if !(0..MAX_DAYS).contains(&(last - first).get_days()) {
            return Err(Problem::bad_request(format!(
                "`since` to `until` spans 1 to {MAX_DAYS} days"
            )));
        }
        let has_dates = by.contains(&Dimension::Date) || self.since.or(self.until).is_some();
        let days = has_dates.then_some((first, last));
        Ok(Breakdown { by, scope, kind: self.r#type, channel: self.channel, days })
    }
}

/// Count by tenant, date, type and channel. Where nothing happened, there is no row.
#[utoipa::path(
    get, path = "/notifications/stats/breakdown", security(("key" = ["read"])), params(Grouping, Paging),
    responses((status = 200, content((Vec<StatsRow> = "application/json"), (String = "text/csv")))),
)]
async fn breakdown(
    app: App,
    caller: Read,
    listing: Listing<1000, 2000>,
    Params(grouping): Params<Grouping>,
) -> Result<Response> {
    let query = grouping.into_query(caller.scope, app.now())?;
    let row = |(Slice { tenant, date, kind, channel }, counts): (Slice, Counts)| StatsRow {
        tenant,
        date,
        r#type: kind,
        channel,
        events: counts.get(Counter::Events),
        messages: counts.get(Counter::Messages),
        attempts: counts.get(Counter::Attempts),
        sent: counts.get(Counter::Sent),
        failed: counts.get(Counter::Failed),
        skipped: counts.get(Counter::Skipped),
        cancelled: counts.get(Counter::Cancelled),
        read: counts.get(Counter::Read),
    };
    let page = app.statistics.breakdown(&query, listing.page()).await?;
    Ok(listing.respond(page.map(row)))
}
