//! One event: its record, its top-level fields, and what functions have done to it besides.

use super::names::{Names, Slot, WellKnown};
use super::value::{Field, Value};

/// The format that an event was read as. Behind a syslog header, it is the payload's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Datatype {
    #[default]
    Uncategorized,
    Json,
    Csv,
    Elff,
    Kv,
    Clf,
    Syslog,
    Cef,
    Leef,
    Xml,
    Snare,
}

impl Datatype {
    /// In the order of the variants.
    const NAMES: [(Self, &str); 11] = [
        (Self::Uncategorized, "Uncategorized"),
        (Self::Json, "json"),
        (Self::Csv, "csv"),
        (Self::Elff, "elff"),
        (Self::Kv, "kv"),
        (Self::Clf, "clf"),
        (Self::Syslog, "syslog"),
        (Self::Cef, "cef"),
        (Self::Leef, "leef"),
        (Self::Xml, "xml"),
        (Self::Snare, "snare"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.into_iter().find_map(|(datatype, own)| (own == name).then_some(datatype))
    }

    /// The fields that say what `auto` made of an event, and their text for this datatype.
    pub fn marks(self) -> [(&'static str, &'static str); 2] {
        [("datatype", self.name()), ("isParsed", "true")]
    }
}

/// One record and its top-level fields, in source order.
#[derive(Debug, Default)]
pub struct Event {
    pub raw: Value,
    pub fields: Vec<Field>,
    pub datatype: Datatype,
    /// The time that the config, the protocol or the format gives it, ahead of any in its fields.
    pub stamp: Option<Value>,
    pub hints: Hints,
    /// Those of `fields` that came beside the record, under their own names.
    pub envelope: Vec<Field>,
    pub edits: Edits,
    pub product: Option<ProductMark>,
}

/// The vendor's format that an event is in.
#[derive(Clone, Copy, Debug)]
pub struct ProductMark {
    pub name: Value,
    /// Its place among the program's products.
    pub number: u32,
    /// The place of the ASIM rule that a route has chosen.
    pub asim_rule: Option<u16>,
    /// Its functions have taken fields from the text.
    pub has_fields: bool,
    /// They hold all that `message` does, so that gets no column of its own.
    pub is_message_spare: bool,
}

impl ProductMark {
    pub fn new(name: Value, number: u32) -> Self {
        Self { name, number, asim_rule: None, has_fields: false, is_message_spare: false }
    }
}

/// What a parser has seen of a record besides its fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    /// The time in a syslog header or at the start of a line, which one in the fields may beat. An instant here is
    /// the time that the event had before a function took its fields away.
    pub header_time: Option<Value>,
    /// Its times are in the source's zone, though its format has UTC as a rule.
    pub is_local_time: bool,
    /// Its layout has the year first in a date such as `17/06/09`.
    pub is_year_first: bool,
    pub wording: Wording,
    /// It stood in a wrapper such as `{"Records":[…]}`.
    pub is_from_wrapper: bool,
    /// It is a line of a VPC flow log or a load balancer's, known by its look.
    pub is_cloud_log: bool,
}

/// How much of a record is pairs, and how much is words.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Wording {
    #[default]
    Fields,
    /// A line of text that also holds pairs. One of its fields is the whole line.
    Line,
    /// The same, but the pairs are part of a sentence or of markup.
    Prose,
}

/// What pipelines have done to an event besides changing its fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edits {
    /// The text of `_raw`, if it is no longer the record.
    pub text: Option<Value>,
    /// The envelope as one JSON object, if something in it has been masked.
    pub envelope: Option<Value>,
    /// The header's names as a JSON array, likewise.
    pub header: Option<Value>,
    /// A mask could not be applied, so a dead letter keeps none of the record.
    pub is_text_withheld: bool,
    /// Where the worker keeps the parser with which a function has taken `_raw` apart.
    pub raw_parser: Option<u32>,
    /// `text` is one item of an array in the record.
    pub is_unrolled: bool,
    pub is_raw_removed: bool,
    /// A function has set `_raw` or kept it by name, and nothing has parsed it since.
    pub is_raw_wanted: bool,
    /// A function that may hide a secret has failed. The event meets no other, and becomes a dead letter for its `fault`.
    pub is_held: bool,
    /// A function has set `_time`.
    pub is_time_set: bool,
    /// A `parser` function has taken `_raw` apart.
    pub is_extracted: bool,
    /// Another function has made a field from `_raw`.
    pub is_raw_used: bool,
    /// The name of the last pipeline.
    pub pipeline: Option<Value>,
    /// The fingerprints of the mask rules and stateful functions that its text has been through, as a list
    /// that `Fingerprint::all_in` reads.
    pub passed: Option<Value>,
    /// Why the record is malformed or refused. The reader knows that only until it reads the next.
    pub fault: Option<Value>,
}

impl Event {
    /// Forgets what was known of the last record besides its fields.
    #[inline]
    pub fn clear_time(&mut self) {
        (self.stamp, self.hints, self.product) = (None, Hints::default(), None);
    }

    #[inline]
    pub fn has_product_fields(&self) -> bool {
        self.product.is_some_and(|product| product.has_fields)
    }

    #[inline]
    pub fn is_message_spare(&self) -> bool {
        self.product.is_some_and(|product| product.is_message_spare)
    }

    /// The record as it may be shown or stored.
    #[inline]
    pub fn text(&self) -> Value {
        self.edits.text.unwrap_or(self.raw)
    }

    /// The value of `_raw`.
    #[inline]
    pub fn raw_field(&self) -> Value {
        if self.edits.is_raw_removed { Value::NULL } else { self.text() }
    }

    /// Of two fields with one name, the last counts.
    #[inline]
    pub fn position(&self, slot: Slot) -> Option<usize> {
        self.fields.iter().rposition(|field| field.slot == slot)
    }

    /// The value of a field that has a meaning of its own.
    #[inline]
    pub fn get(&self, names: &Names, field: WellKnown) -> Option<Value> {
        Some(self.fields[self.position(names.well_known(field)?)?].value)
    }
}

impl Edits {
    /// Whether the record is broken, and no function has made anything of it.
    pub fn stays_a_dead_letter(&self) -> bool {
        let is_used = self.is_extracted || self.is_raw_used || self.is_raw_removed;
        self.fault.is_some() && (self.is_text_withheld || !is_used)
    }
}
