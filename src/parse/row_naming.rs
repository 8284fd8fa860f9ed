//! Names for the values of formats that have only an order.

use std::sync::Arc;

use super::declared::Declared;
use super::fault::Fault;
use super::pan_os;
use super::parsing::Parsing;
use super::slot_list::{SlotList, is_same, name_in_order};
use crate::config::Parser;
use crate::event::Field;
use crate::flow::Header;
use crate::limits;

impl Parsing<'_> {
    /// Names the values from `first` on, by the parser's `fields` or else by the header. A row that holds
    /// nothing, or only the names again, is taken back.
    #[inline(always)]
    pub(super) fn name_row(&mut self, first: usize, header: Option<&Arc<Header>>) -> Result<(), Fault> {
        let (usual, row) = (&self.cache.usual_row, &mut self.event.fields[first..]);
        // The first byte mostly shows that it is neither.
        let is_data = |field: &Field| {
            field.value.is_in_source()
                && !field.value.is_empty()
                && self
                    .source
                    .get(field.value.start as usize)
                    .is_some_and(|byte| *byte > b' ' && *byte != usual.initial && *byte != b'-')
        };
        if row.len() == usual.slots.len()
            && row.first().is_some_and(is_data)
            && first == self.first
            && is_same(&usual.header, header)
        {
            name_in_order(row, &usual.slots);
            if usual.has_declared
                && let Some(declared) = &self.cache.declared
            {
                declared.apply(row, &mut self.event.stamp);
            }
            return Ok(());
        }
        self.name_any_row(first, header)
    }

    #[inline(never)]
    fn name_any_row(&mut self, first: usize, given: Option<&Arc<Header>>) -> Result<(), Fault> {
        let (parser, store, fields) = (self.parser, &mut self.scanner.store, &mut self.event.fields);
        let takes_header = parser.fields.is_empty() || parser.follow_header;
        let header = given.filter(|header| takes_header && !header.names.is_empty());
        if !is_same(&self.cache.header, header) {
            (self.cache.header, self.cache.columns) = (header.cloned(), SlotList::default());
            (self.cache.declared, self.cache.usual_row) = Default::default();
        }
        let list = header.map_or(&parser.fields, |header| &header.names);
        let (text, row) = (store.scratch.text(self.source), &fields[first..]);
        let is_blank = |field: &Field| text.bytes(field.value).iter().all(u8::is_ascii_whitespace);
        let is_name = |(field, name): (&Field, &String)| is_spelt(text.bytes(field.value), name);
        let (found, named) = (row.len(), list.len());
        let is_header =
            || !parser.reads_every_row && found == named && found > 1 && row.iter().zip(list).all(is_name);
        if row.iter().all(is_blank) || is_header() {
            fields.truncate(self.first);
            return Ok(());
        }
        if found > limits::TABLE_COLUMNS {
            return Err(Fault::TooManyValues);
        }
        if found != named {
            let is_padded = found > named && row[named..].iter().all(is_blank);
            let (found, named) = (found as u32, named as u32);
            match header {
                Some(_) if is_padded => fields.truncate(first + list.len()),
                Some(_) if found > named => return Err(Fault::LongRow { found, named }),
                // Web servers and their kin leave out the fields at the end of a line that they have no value for.
                Some(header) if header.delimiter.is_none() && 2 * found > named => {}
                Some(_) => return Err(Fault::ShortRow { found, named }),
                None if found == 1 && named > 1 => return Err(Fault::Not("a row of several values")),
                None => {}
            }
        }
        if parser.is_for_pan_os
            && let Some(own) = pan_os::other_parser(parser, &fields[first..], text)
        {
            self.name_as(own, first);
            self.make_way(self.first..first, "syslog");
            return Ok(());
        }
        self.cache.columns.name(&mut store.names, list, &mut fields[first..]);
        let declared =
            self.cache.declared.get_or_insert_with(|| Declared::new(parser, header.map(|header| &**header)));
        declared.apply(&mut fields[first..], &mut self.event.stamp);

        let usual = &mut self.cache.usual_row;
        let is_known = usual.slots.len() == found && is_same(&usual.header, given);
        if found == named && !is_known && parser.null_value().is_none() && !parser.is_for_pan_os {
            usual.has_declared = !declared.is_empty();
            usual.slots.clear();
            usual.slots.extend(fields[first..].iter().map(|field| field.slot));
            (usual.header, usual.initial) = (given.cloned(), list[0].bytes().next().unwrap_or(0));
        }
        if let Some(null) = parser.null_value() {
            fields.extract_if(first.., |field| text.bytes(field.value) == null.as_bytes()).for_each(drop);
        }
        if first > self.first {
            self.make_way(self.first..first, "syslog");
        }
        Ok(())
    }

    /// Names the values from `first` on as an entry of the library does.
    pub(super) fn name_as(&mut self, format: &'static Parser, first: usize) {
        let known = &mut self.cache.built_in;
        let place = known.iter().position(|(own, ..)| std::ptr::eq(*own, format)).unwrap_or_else(|| {
            known.push((format, SlotList::default(), Declared::new(format, None)));
            known.len() - 1
        });
        let ((_, slots, declared), row) = (&mut known[place], &mut self.event.fields[first..]);
        slots.name(&mut self.scanner.store.names, &format.fields, row);
        declared.apply(row, &mut self.event.stamp);
    }
}

/// Whether `text` is `name`, whichever punctuation joins its words.
#[inline]
fn is_spelt(text: &[u8], name: &str) -> bool {
    let is_alike = |(found, wanted): (&u8, u8)| *found == wanted || wanted == b'_' && b"- ".contains(found);
    text.len() == name.len() && text.iter().zip(name.bytes()).all(is_alike)
}
