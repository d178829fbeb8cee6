//! What every email provider puts in a message.

use tocsin_domain::provider::Delivery;

/// RFC 8058: a mail program unsubscribes with one POST.
pub(crate) fn unsubscribe_headers(delivery: &Delivery) -> Vec<(&'static str, String)> {
    let headers = |url| {
        [
            ("List-Unsubscribe", format!("<{url}>")),
            ("List-Unsubscribe-Post", "List-Unsubscribe=One-Click".to_owned()),
        ]
    };
    // SES refuses a longer header, which takes an id of several hundred characters.
    delivery.unsubscribe.iter().filter(|url| url.len() <= 950).flat_map(headers).collect()
}
