//! What can go wrong with a call, by chance or by script.

use super::{State, World};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The process dies before the call goes out.
    CrashBefore,
    /// The call takes effect, and the process dies before it hears.
    CrashAfter,
    /// The call takes effect, and the caller gets an error.
    LostReply,
    Throttled,
    /// The write collides with a transaction.
    Conflict,
    /// The caller hears nothing, and the call takes effect after its lease has run out.
    Stall,
    /// Some of a batch is refused.
    Partial,
    /// An index is behind the table.
    IndexLag,
    Duplicated,
    Reordered,
    Lost,
    /// Only ever scripted: an error that the SDK does not retry.
    Denied,
    /// Only ever scripted.
    Panic,
}

/// A call, as far as faults care.
pub struct Call<'a> {
    /// A DynamoDB operation, or `send`, `hint` or `publish`.
    pub operation: &'a str,
    /// The request, or the address of a send.
    pub text: &'a str,
}

/// One that can be taken out of the product, from outside, to show that the simulation notices.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Safeguard {
    OwnerToken,
    WriteBeforeSend,
    Sweep,
}

pub(super) struct Scripted {
    fault: Fault,
    times: usize,
    applies: Box<dyn Fn(&Call) -> bool + Send>,
}

impl World {
    /// Makes the next `times` calls that `applies` picks meet `fault`.
    pub fn script(
        &self,
        fault: Fault,
        times: usize,
        applies: impl Fn(&Call) -> bool + Send + 'static,
    ) {
        self.state().script.push(Scripted { fault, times, applies: Box::new(applies) });
    }

    pub fn end_script(&self) {
        self.state().script.clear();
    }
}

impl State {
    /// `likelihood` scales the chance for this kind of call.
    pub(super) fn fault_for(
        &mut self,
        call: &Call,
        likelihood: f64,
        possible: &[Fault],
    ) -> Option<Fault> {
        let scripted = self.script.iter_mut().find(|line| line.times > 0 && (line.applies)(call));
        let fault = match scripted {
            Some(line) => {
                line.times -= 1;
                line.fault
            }
            None if self.dice.f64() < self.chaos * likelihood => *self.dice.choice(possible)?,
            None => return None,
        };
        *self.struck.entry(fault).or_default() += 1;
        Some(fault)
    }
}

impl Call<'_> {
    /// The write that records an attempt before it is made.
    pub fn is_claim(&self) -> bool {
        self.text.contains(r#"{\"sending\":"#) && self.operation != "Query"
    }

    /// The write that records a message as sent.
    pub fn is_result(&self) -> bool {
        self.text.contains(r#"{\"ended\":\"sent\"}"#)
    }
}
