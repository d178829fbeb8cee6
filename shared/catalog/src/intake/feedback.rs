//! What SES reports about an email after it has accepted it.

use tocsin_domain::{
    arrival::Arrival, feedback::Feedback, id::MessageId, json::Json, preferences::SuppressionCause,
    text::shorten,
};

use super::{Contents, Malformed, text_in};

pub(super) fn open(json: &Json, _: &mut Arrival) -> Option<Result<Contents, Malformed>> {
    let kind = text_in(json, "eventType").or(text_in(json, "notificationType"))?;
    if kind == "AmazonSnsSubscriptionSucceeded" {
        return Some(Ok(Contents::Ping("ses:TopicValidation")));
    }
    json.at(&["mail", "destination"])?;
    let text = |path: &[&str]| json.at(path).and_then(Json::as_text).unwrap_or_default();
    let addresses = |path: &[&str]| {
        let recipients = json.at(path).and_then(Json::items).unwrap_or_default().iter();
        recipients
            .filter_map(|recipient| text_in(recipient, "emailAddress"))
            .map(str::to_owned)
            .collect()
    };
    let (detail, is_failure, suppress) = match kind {
        "Bounce" => {
            let (class, subtype) =
                (text(&["bounce", "bounceType"]), text(&["bounce", "bounceSubType"]));
            let suppress = (class == "Permanent")
                .then(|| (SuppressionCause::Bounce, addresses(&["bounce", "bouncedRecipients"])));
            // An out-of-office reply also comes as a transient bounce.
            (format!("{class} {subtype}"), suppress.is_some(), suppress)
        }
        "Complaint" => {
            let class = text(&["complaint", "complaintFeedbackType"]);
            let suppress = (class != "not-spam").then(|| {
                (SuppressionCause::Complaint, addresses(&["complaint", "complainedRecipients"]))
            });
            (class.to_owned(), false, suppress)
        }
        "Reject" => (text(&["reject", "reason"]).to_owned(), true, None),
        _ => (String::new(), false, None),
    };
    let tag = json
        .at(&["mail", "tags", "tocsin-message"])
        .and_then(|tag| tag.items()?.first()?.as_text()?.parse().ok());
    let (kind, detail) = (shorten(&kind.to_lowercase(), 40), shorten(&detail, 200));
    Some(Ok(Contents::Feedback(Feedback {
        message: tag.map(MessageId),
        kind,
        detail,
        is_failure,
        suppress,
    })))
}
