//! An EventBridge event: its `detail-type` is the type, and its `detail` the data.

use tocsin_domain::{
    arrival::{Arrival, Via},
    json::Json,
    text::shorten,
};

use super::{Contents, Malformed, text_in};

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Contents, Malformed>> {
    let (kind, source) = (text_in(json, "detail-type")?, text_in(json, "source")?);
    let detail = json.get("detail")?;
    arrival.via.get_or_insert_with(|| Via::Bus(shorten(source, 400)));
    arrival.enter(text_in(json, "id"), text_in(json, "time"));
    arrival.supply("type", Some(kind));
    for name in ["time", "account", "region"] {
        arrival.supply(name, text_in(json, name));
    }
    arrival
        .supply("subject", json.get("resources").and_then(|all| all.items()?.first()?.as_text()));
    Some(Ok(Contents::Json(detail.clone())))
}
