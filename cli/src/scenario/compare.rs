//! Compares what a step expects with what was sent.

use serde_json::json;

use super::file::Expected;

impl Expected {
    /// Space around a text does not count.
    fn covers(&self, sent: &Expected) -> bool {
        let agree = |ours: &Option<String>, theirs: &Option<String>| {
            ours.as_deref().is_none_or(|ours| Some(ours.trim()) == theirs.as_deref().map(str::trim))
        };
        self.channel == sent.channel
            && self.to == sent.to
            && agree(&self.subject, &sent.subject)
            && agree(&self.text, &sent.text)
    }

    /// As it would be written in a scenario.
    fn written(&self) -> String {
        let fields = json!(self);
        let fields = fields
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| format!("{name} = {value}"));
        format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
    }
}

/// A line for each message that is missing or was not expected. Their order does not count.
pub(super) fn differences(expected: &[Expected], sent: &[Expected]) -> Vec<String> {
    let mut taken_by = vec![None; sent.len()];
    let mut lines = Vec::new();
    for (index, wanted) in expected.iter().enumerate() {
        if !assign(index, expected, sent, &mut taken_by, &mut vec![false; sent.len()]) {
            lines.push(format!("- expected {}", wanted.written()));
        }
    }
    let unexpected = sent.iter().zip(taken_by).filter(|(_, by)| by.is_none());
    lines.extend(unexpected.map(|(sent, _)| format!("+ sent     {}", sent.written())));
    lines
}

/// Finds a sent message for one expectation. A looser expectation that has it moves to another.
fn assign(
    index: usize,
    expected: &[Expected],
    sent: &[Expected],
    taken_by: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    for place in (0..sent.len()).filter(|place| expected[index].covers(&sent[*place])) {
        let is_new = !std::mem::replace(&mut tried[place], true);
        if is_new
            && taken_by[place].is_none_or(|other| assign(other, expected, sent, taken_by, tried))
        {
            taken_by[place] = Some(index);
            return true;
        }
    }
    false
}
