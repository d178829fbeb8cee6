//! Slack's escapes.

/// Keeps text from being read as a link, or as a mention of a whole channel.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A template may print it after `<`, where these first characters would make it a mention.
pub fn escape_value(text: &str) -> String {
    let guard = if text.starts_with(['!', '@', '#']) { "\u{200b}" } else { "" };
    guard.to_owned() + &escape(text)
}
