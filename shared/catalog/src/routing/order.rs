//! An ordered event's place among those of its tenant and source with the same key.

use tocsin_domain::{
    dead_letter::{DeadLetterReason, Refusal},
    event::EventMeta,
    id::Hash,
    message::Order,
};

use super::{error::RuleError, text_of};
use crate::{
    event_type::{Ordering, Rule},
    template::TemplateScope,
};

pub(super) fn place(
    ordering: &Ordering,
    meta: &EventMeta,
    scope: &TemplateScope,
) -> Result<Order, Refusal> {
    let refuse = |problem| DeadLetterReason::Rule.because(format!("`order`: {problem}"));
    let key = text_of(&ordering.key, scope).map_err(refuse)?;
    let sequence = sortable(&text_of(&ordering.sequence, scope).map_err(refuse)?)
        .ok_or_else(|| refuse(RuleError::NotASequence(ordering.sequence.source().to_owned())))?;
    Ok(Order { lane: Hash::of(&[&meta.tenant, &meta.source, &key]).hex(16), sequence })
}

/// An urgent message must not wait for another's quiet hours or delay. So it has a lane with only the
/// urgent ones that have the same delay, and none if its event says when it goes.
pub(super) fn of_rule(place: Order, rule: &Rule) -> Option<Order> {
    if !rule.urgent {
        return Some(place);
    }
    let delay = String::from(rule.delay.unwrap_or_default());
    let lane = Hash::of(&[&place.lane, "urgent", &delay]).hex(16);
    rule.send_at.is_none().then_some(Order { lane, ..place })
}

fn sortable(sequence: &str) -> Option<String> {
    let (whole, fraction) = sequence.split_once('.').unwrap_or((sequence, ""));
    let is_digits = |text: &str| text.len() <= 40 && text.bytes().all(|byte| byte.is_ascii_digit());
    if !whole.is_empty() && is_digits(whole) && is_digits(fraction) {
        return Some(format!("{whole:0>40}.{}", fraction.trim_end_matches('0')));
    }
    let time: jiff::Timestamp = sequence.parse().ok()?;
    sortable(&format!("{}.{:09}", time.as_second(), time.subsec_nanosecond()))
}

#[cfg(test)]
mod tests {
    use super::sortable;

    #[test]
    fn sequences_sort_by_value() {
        let ascending =
            ["0", "2", "2.05", "2.5", "10", "2027-01-01T01:00:00.5+01:00", "2027-01-01T00:00:01Z"];
        assert!(ascending.map(|text| sortable(text).unwrap()).is_sorted_by(|a, b| a < b));
        assert_eq!(sortable("7"), sortable("07.00"));
        assert_eq!(["-1", "soon", ""].map(sortable), [None, None, None]);
    }
}
