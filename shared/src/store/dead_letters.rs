//! Dead letters in the table.

use std::time::Duration;

use super::{Item, Key, Kind, List, Listing, Place, records::on_timeline};
use crate::{
    clock::Time, dead_letter::DeadLetter, event::Blob, id::DeadLetterId, trail::Happening,
};

impl DeadLetterId {
    pub fn key(self) -> Key {
        Kind::DeadLetter.key(self.partition(), self)
    }
}

impl DeadLetter {
    /// `None` while it is open: only an operator ends a dead letter.
    pub fn needed_until(&self, retention: Duration) -> Option<Time> {
        self.closed_at().map(|closed| closed + retention)
    }
}

impl Item for DeadLetter {
    fn key(&self) -> Key {
        self.id.key()
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        self.needed_until(retention).filter(|_| self.blobs().all(Blob::is_inline))
    }

    fn listings(&self) -> Vec<Listing> {
        let place = |at| Place::new(at, self.tenant(), &self.key());
        let correlation = self.event.as_ref().and_then(|event| event.correlation.as_deref());
        let mut listings = on_timeline(List::Records, &place(self.at), correlation);
        match self.closed_at() {
            None => listings.extend(List::DeadLetters.listings(&place(self.at))),
            Some(closed) => {
                let place = place(self.review.unwrap_or(closed));
                listings.extend(List::ClosedLetters.listings(&place));
                if !self.blobs().all(Blob::is_inline) {
                    // Takes its place in the index across tenants.
                    listings.extend(List::Review.listings(&place));
                }
            }
        }
        listings
    }

    fn trail(&self) -> Vec<Happening<'_>> {
        DeadLetter::trail(self)
    }
}
