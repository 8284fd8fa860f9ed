//! The groups of one window. A group's key is the part of its row that names it, such as `"src":"a","port":443,`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::cell::{Cell, Sample};
use super::key_set::KeySet;
use crate::event::{close_json, write_json_string};
use crate::flow::{Series, Statistic};
use crate::table::time::write_datetime;

/// A sender chooses the names that a pattern matches, so past this depth a name keeps its dots.
const MOST_LEVELS: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Groups {
    keys: KeySet,
    /// Those of the first group, then those of the second, and so on.
    cells: Vec<Cell>,
    cell_bytes: usize,
    /// Of the longest array that `values` or `list` has gathered.
    longest_list: usize,
}

impl Groups {
    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        self.keys.memory_bytes() + size_of_val(&self.cells[..]) + self.cell_bytes
    }

    pub(super) fn longest_list(&self) -> usize {
        self.longest_list
    }

    /// The place of the group's first cell. A new group gets `width` of them.
    #[inline]
    pub fn find(&mut self, key: &[u8], width: usize) -> usize {
        let first = self.keys.insert(key) * width;
        self.cells.resize_with(self.cells.len().max(first + width), Cell::default);
        first
    }

    #[inline]
    pub fn add(&mut self, place: usize, statistic: Statistic, sample: Sample) {
        self.change(place, statistic, |cell| cell.add(statistic, sample));
    }

    #[inline]
    fn change(&mut self, place: usize, statistic: Statistic, change: impl FnOnce(&mut Cell)) {
        let cell = &mut self.cells[place];
        self.cell_bytes -= cell.memory_bytes();
        change(cell);
        self.cell_bytes += cell.memory_bytes();
        if matches!(statistic, Statistic::Values | Statistic::List) {
            self.longest_list = self.longest_list.max(cell.list_bytes());
        }
    }

    pub(super) fn merge(&mut self, series: &Series, later: &Self) {
        let mut cells = later.cells.iter();
        for key in later.keys.iter() {
            let first = self.find(key, series.values.len());
            for (place, ((_, statistic), later)) in (first..).zip(series.values.iter().zip(&mut cells)) {
                self.change(place, *statistic, |cell| cell.merge(*statistic, later));
            }
        }
    }

    /// Appends a line of JSON. `start` is that of the window, in ticks.
    pub(super) fn write_row(&self, series: &Series, start: i64, group: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(b"{\"_time\":\"");
        write_datetime(start, out);
        out.extend_from_slice(b"\",");
        let key = self.keys.get(group);
        if series.keeps_nesting {
            write_nested(key, out)
        } else {
            out.extend_from_slice(key)
        }
        for ((name, statistic), cell) in series.values.iter().zip(&self.cells[group * series.values.len()..])
        {
            write_json_string(name.as_bytes(), out);
            out.push(b':');
            cell.write_json(*statistic, out);
            out.push(b',');
        }
        close_json(b'}', out);
        out.push(b'\n');
    }
}

/// Appends a key's members, with an object for each part of a name that has dots.
fn write_nested(key: &[u8], out: &mut Vec<u8>) {
    let mut object = [b"{", key].concat();
    close_json(b'}', &mut object);
    let members: BTreeMap<String, &RawValue> =
        serde_json::from_slice(&object).expect("it was written as JSON");
    write_members(&Vec::from_iter(members.iter().map(|(name, value)| (&name[..], *value))), MOST_LEVELS, out);
}

/// `members` are sorted by name.
fn write_members<'a>(members: &[(&'a str, &RawValue)], levels: usize, out: &mut Vec<u8>) {
    let parent = |name: &'a str| Some(name.split_once('.').filter(|_| levels > 0)?.0);
    for alike in members.chunk_by(|a, b| parent(a.0).is_some() && parent(a.0) == parent(b.0)) {
        let (name, value) = alike[0];
        write_json_string(parent(name).unwrap_or(name).as_bytes(), out);
        out.push(b':');
        if let Some(parent) = parent(name) {
            out.push(b'{');
            let inner = alike.iter().map(|(name, value)| (&name[parent.len() + 1..], *value));
            write_members(&Vec::from_iter(inner), levels - 1, out);
            close_json(b'}', out);
        } else {
            out.extend_from_slice(value.get().as_bytes());
        }
        out.push(b',');
    }
}
