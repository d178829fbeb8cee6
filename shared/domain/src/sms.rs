//! How long an SMS is.

/// GSM 03.38. A character of the second set takes two places.
const GSM: &str = "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà";

const GSM_EXTENDED: &str = "\x0c^{}\\[~]|€";

/// How long a text is, the most it may be, and in what. One character outside GSM switches it all.
pub fn sms_length(text: &str) -> (usize, usize, &'static str) {
    let places = |c: char| {
        if c.is_ascii_alphanumeric() || GSM.contains(c) {
            Some(1)
        } else {
            GSM_EXTENDED.contains(c).then_some(2)
        }
    };
    match text.chars().map(places).sum() {
        Some(places) => (places, 1530, "GSM characters"),
        None => (text.encode_utf16().count(), 630, "Unicode characters"),
    }
}
