//! Splits an object into fields, predicting each name from the one before.
//!
//! Logs repeat their names in the same order. For each field the scanner remembers the exact bytes that last led
//! from its value to the next one, such as `, "status": `. When they come again, one comparison has checked the
//! punctuation and identified the name. A wrong guess costs a lookup by those bytes.

use super::syntax::{Malformed, Problem, skip_space};
use super::value::{SHORT_BYTES, plain_value, read_name, read_value, short_value};
use crate::event::{BySlot, Field, Kind, Names, Slot, Store, Text, Value};
use crate::limits;
use crate::parse::name_prediction::{Anchor, Lead, Leads, Recall};

/// Room for more members than this is given back after a chunk.
const KEPT_MEMBERS: usize = 256;

/// One worker's JSON reader. It gets faster as it learns a stream's names.
#[derive(Default)]
pub struct Scanner {
    pub store: Store,
    leads: Leads,
    recall: Recall,
    /// The last object and the last array of each name that [`Scanner::members`] has been asked about. From then
    /// on, the members of such an object are kept from the scan of its record.
    pub(super) objects: BySlot<Opened>,
    pub(super) arrays: BySlot<Opened>,
}

/// A nested value with its members, so that it is not scanned twice.
#[derive(Default)]
pub(super) struct Opened {
    pub value: Value,
    pub members: Vec<Field>,
}

impl Scanner {
    /// Forgets the values of the last text. The names stay.
    pub fn start_text(&mut self) {
        self.store.clear();
        for opened in self.objects.values_mut().chain(self.arrays.values_mut()) {
            opened.value = Value::NULL;
            opened.members.clear();
            opened.members.shrink_to(KEPT_MEMBERS);
        }
    }

    pub fn names(&self) -> &Names {
        &self.store.names
    }

    /// What the values read from `source` point into.
    #[inline]
    pub fn text<'a>(&'a self, source: &'a [u8]) -> Text<'a> {
        self.store.text(source)
    }

    pub fn memory_bytes(&self) -> usize {
        self.store.memory_bytes()
    }

    /// Reads a text that is one JSON value of any type.
    pub fn read_document(&mut self, text: &[u8]) -> Result<Value, Malformed> {
        let (value, end) = read_value(&mut self.store.scratch, text, 0, 0)?;
        match skip_space(text, end) {
            end if end == text.len() => Ok(value),
            end => Err(Problem::TrailingText.at(text, end)),
        }
    }

    /// Appends the fields of the object whose `{` is at `open`, and returns the position after its `}`.
    pub fn read_object(
        &mut self,
        text: &[u8],
        open: usize,
        object: Slot,
        fields: &mut Vec<Field>,
    ) -> Result<usize, Malformed> {
        self.scan::<false>(text, open, object, fields, 1)
    }

    /// The same for a record of the text that was last started.
    pub(super) fn read_record(
        &mut self,
        text: &[u8],
        open: usize,
        fields: &mut Vec<Field>,
    ) -> Result<usize, Malformed> {
        self.scan::<true>(text, open, Slot::ROOT, fields, 1)
    }

    /// The object is the innermost of `depth` containers.
    fn scan<const KEEPS_MEMBERS: bool>(
        &mut self,
        text: &[u8],
        open: usize,
        object: Slot,
        fields: &mut Vec<Field>,
        depth: usize,
    ) -> Result<usize, Malformed> {
        let mut at = open + 1;
        let mut anchor = Anchor::start_of(object);
        loop {
            let slot;
            (slot, at) = match follow_predictions(
                self.leads.by_anchor(),
                &self.recall,
                text,
                at,
                object,
                anchor,
                fields,
            ) {
                PredictionEnd::AtValue { slot, at } => (slot, at),
                PredictionEnd::AtAnchor { anchor, at } => {
                    let next = skip_space(text, at);
                    if text.get(next) == Some(&b'}') {
                        return Ok(next + 1);
                    }
                    self.look_up(text, at, object, anchor)?
                }
            };
            let value;
            (value, at) = match self.objects.get_mut(slot) {
                Some(opened)
                    if KEEPS_MEMBERS && text.get(at) == Some(&b'{') && depth < limits::NESTING_DEPTH =>
                {
                    let mut members = std::mem::take(opened).members;
                    members.clear();
                    let end = self.scan::<true>(text, at, slot, &mut members, depth + 1)?;
                    let value = Value::new(Kind::Json, at, end);
                    *self.objects.get_or_insert_with(slot, Opened::default) = Opened { value, members };
                    (value, end)
                }
                _ => read_value(&mut self.store.scratch, text, at, depth)?,
            };
            fields.push(Field { slot, value });
            anchor = Anchor::after(slot);
        }
    }

    /// Reads a name the slow way, and remembers what led to it.
    #[inline(never)]
    fn look_up(
        &mut self,
        text: &[u8],
        at: usize,
        object: Slot,
        anchor: Anchor,
    ) -> Result<(Slot, usize), Malformed> {
        let mut name_at = at;
        if anchor != Anchor::start_of(object) {
            let comma = skip_space(text, at);
            if text.get(comma) != Some(&b',') {
                return Err(Problem::ExpectedComma.at(text, comma));
            }
            name_at = comma + 1;
        }
        let (name, value_at) = read_name(&mut self.store.scratch, text, name_at)?;
        let slot = self.store.names.slot(object, self.store.scratch.text(text).bytes(name));
        if let Some(lead) = self.leads.learn(anchor, text, at..value_at, slot) {
            self.recall.learn(kind_of(anchor, object), lead);
        }
        Ok((slot, value_at))
    }
}

/// A lead holds at every place of its kind: the start of one object, or after any of its members.
#[inline(always)]
fn kind_of(anchor: Anchor, object: Slot) -> Anchor {
    if anchor == Anchor::start_of(object) { anchor } else { Anchor::after(object) }
}

/// Where predictions and short values gave out.
enum PredictionEnd {
    AtAnchor { anchor: Anchor, at: usize },
    AtValue { slot: Slot, at: usize },
}

/// The loop that reads most fields. It calls nothing, so all of its state stays in registers.
#[inline(never)]
fn follow_predictions(
    leads: &mut [[Lead; 2]],
    recall: &Recall,
    text: &[u8],
    mut at: usize,
    object: Slot,
    mut anchor: Anchor,
    fields: &mut Vec<Field>,
) -> PredictionEnd {
    // `len` is a `u8`, so a window of this size needs no check.
    const WINDOW: usize = 256 + SHORT_BYTES;
    while let (Some(window), Some(known)) =
        (text[at..].first_chunk::<WINDOW>(), leads.get_mut(anchor.index()))
    {
        let ahead = window.first_chunk().expect("inside the window");
        let Lead { slot, len, .. } = match known.iter().find(|lead| lead.matches(ahead)) {
            Some(lead) => *lead,
            None if ahead[0] == b'}' => break,
            None => {
                std::hint::cold_path();
                let Some(lead) = recall.find(kind_of(anchor, object), ahead) else { break };
                *known = [*lead, known[0]];
                *lead
            }
        };
        at += usize::from(len);
        let ahead = window[usize::from(len)..].first_chunk().expect("inside the window");
        let found = short_value(ahead, at).or_else(|| plain_value(text, at));
        let Some((value, end)) = found.filter(|_| fields.len() < fields.capacity()) else {
            return PredictionEnd::AtValue { slot, at };
        };
        fields.push(Field { slot, value });
        (at, anchor) = (end, Anchor::after(slot));
    }
    PredictionEnd::AtAnchor { anchor, at }
}
