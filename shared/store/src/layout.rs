//! Where things are: key prefixes, indexes, and the lists that are kept in them.

use tocsin_domain::{
    event::EventMeta,
    id::{DeadLetterId, Hash, ItemKey, MessageId, Partition},
    message::{InboxFolder, Status},
    record::Record,
    scope::TenantScope,
    time::Time,
};

/// A list is spread over this many partition keys, each good for 1,000 writes a second.
pub(crate) const SHARDS: u8 = 16;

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
pub enum ItemKind {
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

impl ItemKind {
    fn prefix(self) -> &'static str {
        match self {
            ItemKind::Event => "e#",
            ItemKind::Message => "m#",
            ItemKind::DeadLetter => "d#",
            ItemKind::Mark => "t#",
            ItemKind::Chunk => "x#",
            ItemKind::Upload => "u#",
            ItemKind::Repeats => "n#",
            ItemKind::Job => "j#",
            ItemKind::Action => "a#",
        }
    }

    pub fn of(key: &ItemKey) -> Option<ItemKind> {
        use ItemKind::*;
        let kinds = [Event, Message, DeadLetter, Mark, Chunk, Upload, Repeats, Job, Action];
        kinds.into_iter().find(|kind| key.sk.starts_with(kind.prefix()))
    }

    pub(crate) fn key(self, partition: Partition, name: impl std::fmt::Display) -> ItemKey {
        ItemKey::new(format!("e#{partition}"), format!("{}{name}", self.prefix()))
    }

    /// The key of an item of this kind that has a partition to itself.
    pub(crate) fn alone(self, name: impl std::fmt::Display) -> ItemKey {
        ItemKey::new(format!("{}{name}", self.prefix()), self.prefix())
    }

    /// The key of an item of this kind that belongs to the item at `owner`.
    pub(crate) fn beside(self, owner: &ItemKey, name: impl std::fmt::Display) -> ItemKey {
        ItemKey::new(&owner.pk, format!("{}{}#{name}", self.prefix(), owner.sk))
    }

    /// One event can have 100,000 messages, so those are spread over shards of its partition.
    pub(crate) fn of_message(id: MessageId) -> ItemKey {
        let key = ItemKind::Message.key(id.partition(), id);
        ItemKey::new(format!("{}#{}", key.pk, id.0.as_bytes()[15] % SHARDS), key.sk)
    }

    pub(crate) fn partitions(self, partition: Partition) -> Partitions {
        let key = self.key(partition, "");
        match self {
            ItemKind::Message => {
                Partitions { prefix: key.sk, ..Partitions::shards(&key.pk, SHARDS) }
            }
            _ => Partitions::under(key),
        }
    }
}

/// Where an event's ledger is.
pub fn ledger_key(event: &EventMeta) -> ItemKey {
    let identity = event.identity();
    ItemKind::Event.key(identity.partition, identity.hash.hex(16))
}

pub fn record_key(record: &Record) -> ItemKey {
    match (&record.ledger, &record.message) {
        (None, Some(message)) => ItemKind::of_message(message.spec.id),
        _ => ledger_key(&record.event),
    }
}

pub fn dead_letter_key(id: DeadLetterId) -> ItemKey {
    ItemKind::DeadLetter.key(id.partition(), id)
}

/// The item that a mark stands for; any other item stands for itself.
pub(crate) fn marked_key(key: &ItemKey) -> ItemKey {
    let marked =
        key.sk.strip_prefix(ItemKind::Mark.prefix()).and_then(|rest| rest.rsplit_once('#'));
    marked.map_or_else(|| key.clone(), |(sk, _)| ItemKey::new(&key.pk, sk))
}

/// Stands for a tenant without naming it.
pub fn tenant_tag(tenant: &str) -> String {
    Hash::of(&[tenant]).hex(4)
}

/// Partitions of the table or of one index.
#[derive(Clone)]
pub(crate) struct Partitions {
    pub(crate) index: Option<Index>,
    pub(crate) names: Vec<String>,
    /// What every sort key begins with.
    pub(crate) prefix: String,
    /// Entries with another tenant's tag are passed over.
    pub(crate) tag: Option<String>,
}

impl Partitions {
    /// The items whose sort key begins like `key`'s.
    pub(crate) fn under(key: ItemKey) -> Partitions {
        Partitions { index: None, names: vec![key.pk], prefix: key.sk, tag: None }
    }

    /// The items of the partitions `name#0`, `name#1` and so on.
    pub(crate) fn shards(name: &str, count: u8) -> Partitions {
        let names = (0..count).map(|shard| format!("{name}#{shard}")).collect();
        Partitions { index: None, names, prefix: String::new(), tag: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum List<'a> {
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
    Inbox(&'a str, InboxFolder),
    /// What else names a recipient: group memberships, and the events that updated them.
    About(&'a str),
    /// Records and marks with this correlation id, unless it is just their event's id. Also the
    /// ledgers that have none, and have this cause.
    Correlated(&'a str),
    /// Unfinished work, by when it is due.
    Due,
    /// What cannot simply expire, because other items depend on it, by when to look at it again.
    Expiring,
    /// Messages that ended unsent, by when.
    Ended(Status),
    DeadLetters,
    /// Only erasure reads this, and only by tenant.
    ClosedDeadLetters,
    OpenBreakers,
    Pauses,
}

impl<'a> List<'a> {
    pub fn all_to(recipient: &'a str) -> impl Iterator<Item = List<'a>> {
        let inbox = [InboxFolder::Unread, InboxFolder::Read, InboxFolder::Archived]
            .map(|folder| List::Inbox(recipient, folder));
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
            List::To(name) | List::Correlated(name) => Hash::of(&[name]).hex(8),
            List::Inbox(name, folder) => Hash::of(&[name, &folder.to_string()]).hex(8),
            List::About(name) => Hash::of(&[name, "about"]).hex(8),
            List::Suppressions => "suppressed".to_owned(),
            List::Due => "due".to_owned(),
            List::Expiring => "review".to_owned(),
            List::Ended(status) => status.to_string(),
            List::DeadLetters => "dead".to_owned(),
            List::ClosedDeadLetters => "closed".to_owned(),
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
            List::Due | List::Expiring | List::OpenBreakers | List::Pauses => (Index::STATE, None),
            List::Ended(_) | List::DeadLetters | List::ClosedDeadLetters => {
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

    pub(crate) fn holds(self, partition: &str) -> bool {
        partition.split('#').next() == Some(&self.name())
    }

    /// Where the entries within `scope` are, among others whose tenant has the same tag.
    pub fn partitions(self, scope: &TenantScope) -> Partitions {
        let tag = scope.tenant().map(tenant_tag);
        let (index, name) = match (self.indexes(), &tag) {
            ((_, Some(index)), Some(tag)) => (index, format!("{}#{tag}", self.name())),
            ((index, _), _) => (index, self.name()),
        };
        let own = tag.as_deref().filter(|_| self.is_kept_together()).map(Position::shard_of);
        let names = own
            .map_or(0..self.shards(), |own| own..own + 1)
            .map(|shard| format!("{name}#{shard:x}"))
            .collect();
        Partitions { index: Some(index), names, prefix: String::new(), tag }
    }

    pub(crate) fn index_keys(self, position: &Position) -> Vec<IndexKeys> {
        let tag = Position::tag_in(&position.text);
        let shard = if self.is_kept_together() {
            Position::shard_of(tag)
        } else {
            position.shard % self.shards()
        };
        let name = self.name();
        let keys_in =
            |index, partition| IndexKeys { index, partition, position: position.text.clone() };
        let (all, by_tenant) = self.indexes();
        let mut index_keys = vec![keys_in(all, format!("{name}#{shard:x}"))];
        index_keys.extend(by_tenant.map(|index| keys_in(index, format!("{name}#{tag}#{shard:x}"))));
        index_keys
    }
}

/// An item's keys in one index.
pub(crate) struct IndexKeys {
    pub(crate) index: Index,
    pub(crate) partition: String,
    pub(crate) position: String,
}

/// Where an item sorts in a list: by time, then a hash of its tenant, then a hash of its key.
#[derive(Clone)]
pub(crate) struct Position {
    pub text: String,
    shard: u8,
}

impl Position {
    const TIME: std::ops::Range<usize> = 0..11;
    const TAG: std::ops::Range<usize> = 11..19;

    pub fn new(at: Time, tenant: Option<&str>, key: &ItemKey) -> Self {
        let hash = Hash::of(&[&key.pk, &key.sk]);
        let tag = tenant_tag(tenant.unwrap_or_default());
        Position { text: format!("{}{tag}{}", Position::at(at), hash.hex(6)), shard: hash.0[31] }
    }

    fn shard_of(tag: &str) -> u8 {
        u8::from_str_radix(&tag[..1], 16).unwrap_or(0)
    }

    /// Sorts just before everything at `time`.
    pub(crate) fn at(time: Time) -> String {
        format!("{:011x}", time.0.clamp(0, 0xfff_ffff_ffff))
    }

    pub(crate) fn time_in(position: &str) -> Time {
        let digits = position.get(Position::TIME).unwrap_or_default();
        Time(i64::from_str_radix(digits, 16).unwrap_or(0))
    }

    pub(crate) fn tag_in(position: &str) -> &str {
        position.get(Position::TAG).unwrap_or_default()
    }
}

pub(crate) fn on_timeline(
    list: List,
    position: &Position,
    correlation: Option<&str>,
) -> Vec<IndexKeys> {
    let mut index_keys = list.index_keys(position);
    index_keys
        .extend(correlation.into_iter().flat_map(|id| List::Correlated(id).index_keys(position)));
    index_keys
}
