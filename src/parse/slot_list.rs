//! The slots of a format that names its values by their order, such as CSV or a syslog header.

use std::sync::Arc;

use crate::event::{Field, Names, Slot};
use crate::flow::Header;

/// The slots of one list of names. They are looked up once, not once a record.
#[derive(Default)]
pub(super) struct SlotList(Vec<Slot>);

impl SlotList {
    /// The first `count` slots. `list` must be the same each time.
    #[inline(always)]
    pub fn slots(&mut self, names: &mut Names, list: &[impl AsRef<str>], count: usize) -> &[Slot] {
        if self.0.len() < count {
            self.extend(names, list, count);
        }
        &self.0[..count]
    }

    #[cold]
    fn extend(&mut self, names: &mut Names, list: &[impl AsRef<str>], count: usize) {
        for index in self.0.len()..count {
            let name = list.get(index).map_or_else(|| generated_name(index), |name| name.as_ref().to_owned());
            self.0.push(names.slot(Slot::ROOT, name.as_bytes()));
        }
    }

    #[inline(always)]
    pub fn name(&mut self, names: &mut Names, list: &[impl AsRef<str>], fields: &mut [Field]) {
        name_in_order(fields, self.slots(names, list, fields.len()));
    }
}

#[inline(always)]
pub(super) fn name_in_order(fields: &mut [Field], slots: &[Slot]) {
    fields.iter_mut().zip(slots).for_each(|(field, slot)| field.slot = *slot);
}

/// What the last row had that needed nothing but its names.
#[derive(Default)]
pub(super) struct UsualRow {
    pub header: Option<Arc<Header>>,
    pub slots: Vec<Slot>,
    /// The first byte of the first name.
    pub initial: u8,
    pub has_declared: bool,
}

#[inline(always)]
pub(super) fn is_same(known: &Option<Arc<Header>>, header: Option<&Arc<Header>>) -> bool {
    known.as_ref().map(Arc::as_ptr) == header.map(Arc::as_ptr)
}

pub(super) fn generated_name(index: usize) -> String {
    format!("field{}", index + 1)
}
