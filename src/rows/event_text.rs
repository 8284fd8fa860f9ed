//! The text in which a pending event is stored. JSON would lose what placing depends on, such as whether a value was
//! quoted. `docs/storage.md` gives the format.

use crate::event::{
    Datatype, Edits, Event, Field, Kind, Names, ProductMark, Slot, Store, Text, Value, Wording,
};
use crate::pipeline::Products;

const KINDS: [(u8, Kind); 15] = [
    (b'0', Kind::Null),
    (b'i', Kind::Instant),
    (b'b', Kind::Bool),
    (b'n', Kind::Number),
    (b'u', Kind::Untyped),
    (b'l', Kind::LongText),
    (b'r', Kind::RealText),
    (b'f', Kind::BoolText),
    (b'w', Kind::TimeText),
    (b'c', Kind::CommaText),
    (b't', Kind::Text),
    (b'd', Kind::Decoded),
    (b'j', Kind::Json),
    (b'{', Kind::Object),
    (b'[', Kind::Array),
];

// What an entry is. The record comes first, so that no line break stands before it.
const RECORD: u8 = b'R';
const DATATYPE: u8 = b'D';
const TIME: u8 = b'S';
const TABLE: u8 = b'T';
const PIPELINE: u8 = b'P';
const FAULT: u8 = b'W';
const RAW_IS_REMOVED: u8 = b'M';
const RAW_IS_EXTRACTED: u8 = b'X';
const RAW_IS_USED: u8 = b'U';
const RAW_IS_WANTED: u8 = b'K';
const TIME_IS_SET: u8 = b'C';
const IS_LINE: u8 = b'L';
const IS_PROSE: u8 = b'O';
const IS_FROM_WRAPPER: u8 = b'A';
const PRODUCT: u8 = b'V';
const HAS_PRODUCT_FIELDS: u8 = b'H';
const MESSAGE_IS_SPARE: u8 = b'G';
const FIELD: u8 = b'F';
const ENVELOPE_FIELD: u8 = b'E';

pub(super) struct EventWriter<'a> {
    pub names: &'a Names,
    pub text: Text<'a>,
    pub out: &'a mut Vec<u8>,
}

impl EventWriter<'_> {
    /// `time` is in ticks, and `table` is the one that the config has chosen.
    pub fn write(&mut self, event: &Event, time: Option<i64>, table: Option<&str>) {
        let Edits { pipeline, fault, is_raw_removed, is_extracted, is_raw_used, .. } = event.edits;
        let values = [
            (RECORD, Some(event.text())),
            (TIME, time.map(Value::instant)),
            (PIPELINE, pipeline),
            (FAULT, fault),
            (PRODUCT, event.product.map(|product| product.name)),
        ];
        for (entry, value) in values.into_iter().filter_map(|(entry, value)| Some((entry, value?))) {
            self.out.push(entry);
            self.value(value);
        }
        self.counted(DATATYPE, event.datatype.name().as_bytes());
        if let Some(table) = table {
            self.counted(TABLE, table.as_bytes());
        }
        let flags = [
            (RAW_IS_REMOVED, is_raw_removed),
            (RAW_IS_EXTRACTED, is_extracted),
            (RAW_IS_USED, is_raw_used),
            (RAW_IS_WANTED, event.edits.is_raw_wanted),
            (TIME_IS_SET, event.edits.is_time_set),
            (IS_LINE, event.hints.wording == Wording::Line),
            (IS_PROSE, event.hints.wording == Wording::Prose),
            (IS_FROM_WRAPPER, event.hints.is_from_wrapper),
            (HAS_PRODUCT_FIELDS, event.has_product_fields()),
            (MESSAGE_IS_SPARE, event.is_message_spare()),
        ];
        self.out.extend(flags.into_iter().filter_map(|(entry, is_set)| is_set.then_some(entry)));
        for field in &event.fields {
            let is_enclosed = event.envelope.iter().any(|own| own.value == field.value);
            self.field(if is_enclosed { ENVELOPE_FIELD } else { FIELD }, *field);
        }
    }

    fn field(&mut self, entry: u8, field: Field) {
        self.counted(entry, self.names.name(field.slot).as_bytes());
        self.value(field.value);
    }

    fn value(&mut self, value: Value) {
        let (letter, _) =
            *KINDS.iter().find(|(_, kind)| *kind == value.kind).expect("every kind has a letter");
        match value.kind {
            Kind::Null => self.counted(letter, b""),
            Kind::Instant => self.counted(letter, itoa::Buffer::new().format(value.ticks()).as_bytes()),
            Kind::Object | Kind::Array => {
                let members = self.text.edited.expect("a store made the value").0.members(value);
                self.head(letter, members.len());
                members.iter().for_each(|member| self.field(FIELD, *member));
            }
            // That mends half a surrogate pair, in as many bytes.
            Kind::Json => {
                self.head(letter, value.len());
                self.text.write_json(value, self.out);
            }
            _ => self.counted(letter, self.text.bytes(value)),
        }
    }

    fn counted(&mut self, letter: u8, bytes: &[u8]) {
        self.head(letter, bytes.len());
        self.out.extend_from_slice(bytes);
    }

    fn head(&mut self, letter: u8, count: usize) {
        self.out.push(letter);
        self.out.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
        self.out.push(b':');
    }
}

/// Reads the event that fills `source` from `at` on. Its values are spans of `source`.
pub(super) struct EventReader<'a, 's> {
    pub source: &'a [u8],
    pub at: usize,
    pub store: &'s mut Store,
    pub products: &'s Products,
}

impl<'a> EventReader<'a, '_> {
    /// Gives the table that the config had chosen, if any. `None` if the text is not an event.
    pub fn read(&mut self, event: &mut Event) -> Option<Option<&'a str>> {
        event.fields.clear();
        event.envelope.clear();
        event.clear_time();
        event.edits = Edits::default();
        let mut table = None;
        while let Some(entry) = self.letter() {
            match entry {
                RECORD => {
                    let record = self.value(Slot::ROOT).filter(|record| record.is_written())?;
                    event.raw = Value { kind: Kind::Text, ..record };
                    event.edits.text = Some(record).filter(|record| *record != event.raw);
                }
                DATATYPE => event.datatype = Datatype::named(self.str()?)?,
                TIME => event.stamp = Some(self.value(Slot::ROOT)?),
                TABLE => table = Some(self.str()?),
                PIPELINE => event.edits.pipeline = Some(self.value(Slot::ROOT)?),
                FAULT => event.edits.fault = Some(self.value(Slot::ROOT)?),
                RAW_IS_REMOVED => event.edits.is_raw_removed = true,
                RAW_IS_EXTRACTED => event.edits.is_extracted = true,
                RAW_IS_USED => event.edits.is_raw_used = true,
                RAW_IS_WANTED => event.edits.is_raw_wanted = true,
                TIME_IS_SET => event.edits.is_time_set = true,
                IS_LINE => event.hints.wording = Wording::Line,
                IS_PROSE => event.hints.wording = Wording::Prose,
                IS_FROM_WRAPPER => event.hints.is_from_wrapper = true,
                PRODUCT => {
                    let name = self.value(Slot::ROOT).filter(|name| name.is_text())?;
                    let number = self.products.number_of(self.store.text(self.source).bytes(name));
                    event.product = number.map(|number| ProductMark::new(name, number));
                }
                HAS_PRODUCT_FIELDS => event.product.iter_mut().for_each(|product| product.has_fields = true),
                MESSAGE_IS_SPARE => {
                    event.product.iter_mut().for_each(|product| product.is_message_spare = true)
                }
                FIELD | ENVELOPE_FIELD => {
                    let field = self.field(Slot::ROOT)?;
                    event.fields.push(field);
                    event.envelope.extend((entry == ENVELOPE_FIELD).then_some(field));
                }
                _ => return None,
            }
        }
        Some(table)
    }

    fn field(&mut self, parent: Slot) -> Option<Field> {
        let name = self.bytes()?;
        let slot = self.store.names.slot(parent, name);
        Some(Field { slot, value: self.value(slot)? })
    }

    fn value(&mut self, slot: Slot) -> Option<Value> {
        let letter = self.letter()?;
        let (_, kind) = *KINDS.iter().find(|(own, _)| *own == letter)?;
        match kind {
            Kind::Null => self.bytes().map(|_| Value::NULL),
            Kind::Instant => self.str()?.parse().ok().map(Value::instant),
            Kind::Object | Kind::Array => {
                let mut members = Vec::new();
                for _ in 0..self.count()? {
                    self.letter()?;
                    let member = self.field(slot)?;
                    members.push(if kind == Kind::Array { Field { slot, ..member } } else { member });
                }
                Some(self.store.edited.add(kind, &members))
            }
            _ => self.bytes().map(|bytes| Value::new(kind, self.at - bytes.len(), self.at)),
        }
    }

    fn letter(&mut self) -> Option<u8> {
        self.source.get(self.at).copied().inspect(|_| self.at += 1)
    }

    fn count(&mut self) -> Option<usize> {
        let mut count = 0usize;
        loop {
            match self.letter()? {
                b':' => return Some(count),
                digit => {
                    count = count.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)? as usize)?
                }
            }
        }
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.count()?;
        self.source[self.at..].get(..len).inspect(|_| self.at += len)
    }

    fn str(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }
}
