//! MassTransit's envelope. `urn:message:Company.Project:SubmitOrder` is the type
//! `Company.Project:SubmitOrder`; the catalog may also call it `*:SubmitOrder`.

use tocsin_domain::{arrival::Arrival, json::Json};

use super::{Contents, Malformed, add_attributes, text_in};

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Contents, Malformed>> {
    let kind =
        json.get("messageType")?.items()?.first()?.as_text()?.strip_prefix("urn:message:")?;
    let message = json.get("message")?;
    arrival.enter(text_in(json, "messageId"), text_in(json, "sentTime"));
    arrival.supply("type", Some(kind));
    arrival.supply("time", text_in(json, "sentTime"));
    arrival.supply(
        "correlationid",
        text_in(json, "correlationId").or(text_in(json, "conversationId")),
    );
    arrival.supply("causationid", text_in(json, "initiatorId"));
    add_attributes(arrival, json.get("headers"), Json::as_text);
    Some(Ok(Contents::Data(message.clone())))
}
