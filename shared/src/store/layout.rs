//! Where things are: key prefixes, indexes, and the lists that are kept in them.

use super::{Feed, Key};
use crate::{
    clock::Time,
    id::{Digest, MessageId, Partition},
    message::{Shelf, Status},
    text::name_of,
};

/// A list is spread over this many partition keys, each good for 1,000 writes a second.
pub(super) const SHARDS: u8 = 16;

/// A global secondary index. Each projects only keys, so changing an item does not rewrite it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Index {
    pub name: &'static str,
    pub hash_key: &'static str,
    pub range_key: &'static str,
}

const fn index(name: &'static str, hash_key: &'static str, range_key: &'static str) -> Index {
    Index { name, hash_key, range_key }
}

impl Index {
    const TIMELINE: Index = index("timeline", "a", "t");
    const TENANT_TIMELINE: Index = index("tenant-timeline", "b", "t");
    const RECIPIENT: Index = index("recipient", "r", "t");
    const CORRELATION: Index = index("correlation", "c", "t");
    const STATE: Index = index("state", "s", "u");
    const TENANT_STATE: Index = index("tenant-state", "z", "u");

    pub const ALL: [Index; 6] = [
        Index::TIMELINE,
        Index::TENANT_TIMELINE,
        Index::RECIPIENT,
        Index::CORRELATION,
        Index::STATE,
        Index::TENANT_STATE,
    ];
}

/// The kinds of item that share a partition or a list, by how their sort keys begin.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Event,
    Message,
    DeadLetter,
    Mark,
    Chunk,
    Upload,
    Repeats,
    Job,
    Action,
}

impl Kind {
    fn prefix(self) -> &'static str {
        match self {
            Kind::Event => "e#",
            Kind::Message => "m#",
            Kind::DeadLetter => "d#",
            Kind::Mark => "t#",
            Kind::Chunk => "x#",
            Kind::Upload => "u#",
            Kind::Repeats => "n#",
            Kind::Job => "j#",
            Kind::Action => "a#",
        }
    }

    pub fn of(key: &Key) -> Option<Kind> {
        use Kind::*;
        let kinds = [Event, Message, DeadLetter, Mark, Chunk, Upload, Repeats, Job, Action];
        kinds.into_iter().find(|kind| key.sk.starts_with(kind.prefix()))
    }

    pub(super) fn key(self, partition: Partition, name: impl std::fmt::Display) -> Key {
        Key::new(format!("e#{partition}"), format!("{}{name}", self.prefix()))
    }

    /// The key of an item of this kind that has a partition to itself.
    pub(super) fn alone(self, name: impl std::fmt::Display) -> Key {
        Key::new(format!("{}{name}", self.prefix()), self.prefix())
    }

    /// The key of an item of this kind that belongs to the item at `owner`.
    pub(super) fn beside(self, owner: &Key, name: impl std::fmt::Display) -> Key {
        Key::new(&owner.pk, format!("{}{}#{name}", self.prefix(), owner.sk))
    }

    /// One event can have 100,000 messages, so those are spread over shards of its partition.
    pub fn of_message(id: MessageId) -> Key {
        let key = Kind::Message.key(id.partition(), id);
        Key::new(format!("{}#{}", key.pk, id.0.as_bytes()[15] % SHARDS), key.sk)
    }

    pub fn feed(self, partition: Partition) -> Feed {
        let key = self.key(partition, "");
        match self {
            Kind::Message => Feed { prefix: key.sk, ..Feed::shards(&key.pk, SHARDS) },
            _ => Feed::under(key),
        }
    }
}

/// The item that a mark stands for; any other item stands for itself.
pub(super) fn target(key: &Key) -> Key {
    let marked = key.sk.strip_prefix(Kind::Mark.prefix()).and_then(|rest| rest.rsplit_once('#'));
    marked.map_or_else(|| key.clone(), |(sk, _)| Key::new(&key.pk, sk))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum List<'a> {
    /// Events, messages and dead letters, by when they were made.
    Records,
    /// The later moments at which something happened to one of those.
    Marks,
    Actions,
    Jobs,
    Keys,
    Tenants,
    Recipients,
    Suppressions,
    /// Messages, by recipient, but for those in an inbox.
    To(&'a str),
    Inbox(&'a str, Shelf),
    /// What else names a recipient: group memberships, and the events that updated them.
    About(&'a str),
    /// Records and marks with this correlation id, unless it is just their event's id. Also the
    /// ledgers that have none, and have this cause.
    Correlated(&'a str),
    /// Unfinished work, by when it is due.
    Due,
    /// What cannot simply expire, because other items depend on it, by when to look at it again.
    Review,
    /// Messages that ended unsent, by when.
    Ended(Status),
    DeadLetters,
    /// Only erasure reads this, and only by tenant.
    ClosedLetters,
    OpenBreakers,
    Pauses,
}

impl<'a> List<'a> {
    pub fn all_to(recipient: &'a str) -> impl Iterator<Item = List<'a>> {
        let inbox = [Shelf::Unread, Shelf::Read, Shelf::Archived]
            .map(|shelf| List::Inbox(recipient, shelf));
        inbox.into_iter().chain([List::To(recipient)])
    }

    pub fn all_about(recipient: &'a str) -> impl Iterator<Item = List<'a>> {
        List::all_to(recipient).chain([List::About(recipient)])
    }

    /// Whether all of one tenant's entries are in one shard: for lists that are small and often read.
    fn is_kept_together(self) -> bool {
        matches!(self, List::Inbox(..) | List::About(_))
    }

    fn name(self) -> String {
        match self {
            List::Records => "r".to_owned(),
            List::Marks => "mark".to_owned(),
            List::Actions => "action".to_owned(),
            List::Jobs => "job".to_owned(),
            List::Keys => "key".to_owned(),
            List::Tenants => "tenant".to_owned(),
            List::Recipients => "recipient".to_owned(),
            List::To(name) | List::Correlated(name) => Digest::of(&[name]).hex(8),
            List::Inbox(name, shelf) => Digest::of(&[name, &name_of(shelf)]).hex(8),
            List::About(name) => Digest::of(&[name, "about"]).hex(8),
            List::Suppressions => "suppressed".to_owned(),
            List::Due => "due".to_owned(),
            List::Review => "review".to_owned(),
            List::Ended(status) => name_of(status),
            List::DeadLetters => "dead".to_owned(),
            List::ClosedLetters => "closed".to_owned(),
            List::OpenBreakers => "open".to_owned(),
            List::Pauses => "paused".to_owned(),
        }
    }

    /// The index across tenants, and the one by tenant where that is worth its write.
    fn indexes(self) -> (Index, Option<Index>) {
        match self {
            List::Tenants => (Index::TIMELINE, None),
            List::Records
            | List::Marks
            | List::Actions
            | List::Jobs
            | List::Keys
            | List::Recipients
            | List::Suppressions => (Index::TIMELINE, Some(Index::TENANT_TIMELINE)),
            List::To(_) | List::Inbox(..) | List::About(_) => (Index::RECIPIENT, None),
            List::Correlated(_) => (Index::CORRELATION, None),
            List::Due | List::Review | List::OpenBreakers | List::Pauses => (Index::STATE, None),
            List::Ended(_) | List::DeadLetters | List::ClosedLetters => {
                (Index::STATE, Some(Index::TENANT_STATE))
            }
        }
    }

    fn shards(self) -> u8 {
        match self {
            List::Jobs | List::Keys | List::Tenants | List::OpenBreakers | List::Pauses => 1,
            _ => SHARDS,
        }
    }

    pub(super) fn holds(self, partition: &str) -> bool {
        partition.split('#').next() == Some(&self.name())
    }

    /// The list as `tenant` sees it. Readers still check each item's tenant.
    pub fn feed(self, tenant: Option<&str>) -> Feed {
        let tag = tenant.map(Place::tag_of);
        let (index, name) = match (self.indexes(), &tag) {
            ((_, Some(index)), Some(tag)) => (index, format!("{}#{tag}", self.name())),
            ((index, _), _) => (index, self.name()),
        };
        let own = tag.as_deref().filter(|_| self.is_kept_together()).map(Place::shard_of);
        let partitions = own
            .map_or(0..self.shards(), |own| own..own + 1)
            .map(|shard| format!("{name}#{shard:x}"))
            .collect();
        Feed { index: Some(index), partitions, prefix: String::new(), tag }
    }

    pub(super) fn listings(self, place: &Place) -> Vec<Listing> {
        let tag = Place::tag_in(&place.position);
        let shard = if self.is_kept_together() {
            Place::shard_of(tag)
        } else {
            place.shard % self.shards()
        };
        let name = self.name();
        let listing =
            |index, partition| Listing { index, partition, position: place.position.clone() };
        let (all, by_tenant) = self.indexes();
        let mut listings = vec![listing(all, format!("{name}#{shard:x}"))];
        listings.extend(by_tenant.map(|index| listing(index, format!("{name}#{tag}#{shard:x}"))));
        listings
    }
}

/// An item's entry in one index.
pub struct Listing {
    pub(super) index: Index,
    pub(super) partition: String,
    pub(super) position: String,
}

/// Where an item sorts in a list: by time, then a hash of its tenant, then a hash of its key.
#[derive(Clone)]
pub struct Place {
    pub position: String,
    shard: u8,
}

impl Place {
    const TIME: std::ops::Range<usize> = 0..11;
    const TAG: std::ops::Range<usize> = 11..19;

    pub fn new(at: Time, tenant: Option<&str>, key: &Key) -> Self {
        let digest = Digest::of(&[&key.pk, &key.sk]);
        let tag = Place::tag_of(tenant.unwrap_or_default());
        Place { position: format!("{}{tag}{}", Place::at(at), digest.hex(6)), shard: digest.0[31] }
    }

    fn shard_of(tag: &str) -> u8 {
        u8::from_str_radix(&tag[..1], 16).unwrap_or(0)
    }

    /// Sorts just before everything at `time`.
    pub(super) fn at(time: Time) -> String {
        format!("{:011x}", time.0.clamp(0, 0xfff_ffff_ffff))
    }

    pub(super) fn time_in(position: &str) -> Time {
        let digits = position.get(Place::TIME).unwrap_or_default();
        Time(i64::from_str_radix(digits, 16).unwrap_or(0))
    }

    pub(super) fn tag_in(position: &str) -> &str {
        position.get(Place::TAG).unwrap_or_default()
    }

    /// Stands for a tenant without naming it.
    pub fn tag_of(tenant: &str) -> String {
        Digest::of(&[tenant]).hex(4)
    }
}
