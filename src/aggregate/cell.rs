//! One statistic of one group: what is kept of its values, how two such are merged, and what comes out.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::key_set::KeySet;
use crate::event::close_json;
use crate::flow::Statistic;

/// Whole numbers stay exact for as long as they fit a `long`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Number {
    Whole(i64),
    Real(f64),
}

impl Number {
    fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) if let Some(sum) = a.checked_add(b) => Self::Whole(sum),
            _ => Self::Real(self.real() + other.real()),
        }
    }

    fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => a.cmp(&b),
            _ => self.real().total_cmp(&other.real()),
        }
    }

    fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Whole(whole) => out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes()),
            Self::Real(real) => serde_json::to_writer(out, &real).expect("plain data"),
        }
    }
}

/// What some events give a statistic.
#[derive(Clone, Copy)]
pub enum Sample<'a> {
    /// For `avg` it is the sum of so many.
    Number(Number, u64),
    /// With its event's time.
    Json(&'a [u8], i64),
}

/// Stored by its place in this list, so a new one goes last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Cell {
    #[default]
    Empty,
    Number(Number, u64),
    /// For `list` it is all the values, with commas between them.
    Chosen(Box<(Vec<u8>, i64)>),
    Distinct(Box<KeySet>),
}

impl Cell {
    #[inline]
    pub fn add(&mut self, statistic: Statistic, sample: Sample) {
        match (&mut *self, sample) {
            (Self::Number(own, count), Sample::Number(number, more)) => {
                *count += more;
                *own = match statistic {
                    Statistic::Min => std::cmp::min_by(*own, number, |a, b| a.compare(*b)),
                    Statistic::Max => std::cmp::max_by(*own, number, |a, b| a.compare(*b)),
                    _ => own.plus(number),
                };
            }
            (_, Sample::Number(number, count)) => *self = Self::Number(number, count),
            (Self::Distinct(set), Sample::Json(json, _)) => _ = set.insert(json),
            (Self::Chosen(all), Sample::Json(json, _)) if statistic == Statistic::List => {
                all.0.extend(b",".iter().chain(json));
            }
            (Self::Chosen(chosen), Sample::Json(json, time)) => {
                let wins = match statistic {
                    Statistic::Earliest => time < chosen.1,
                    Statistic::Latest => time >= chosen.1,
                    _ => statistic == Statistic::Last,
                };
                if wins {
                    json.clone_into(&mut chosen.0);
                    chosen.1 = time;
                }
            }
            (_, Sample::Json(json, _))
                if matches!(statistic, Statistic::DistinctCount | Statistic::Values) =>
            {
                let mut set = Box::<KeySet>::default();
                set.insert(json);
                *self = Self::Distinct(set);
            }
            (_, Sample::Json(json, time)) => *self = Self::Chosen(Box::new((json.to_vec(), time))),
        }
    }

    /// Takes in what `later` has had.
    pub fn merge(&mut self, statistic: Statistic, later: &Self) {
        match later {
            Self::Empty => {}
            Self::Number(number, count) => self.add(statistic, Sample::Number(*number, *count)),
            Self::Chosen(chosen) => self.add(statistic, Sample::Json(&chosen.0, chosen.1)),
            Self::Distinct(set) => set.iter().for_each(|json| self.add(statistic, Sample::Json(json, 0))),
        }
    }

    /// Beyond its own size.
    #[inline]
    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Empty | Self::Number(..) => 0,
            Self::Chosen(chosen) => size_of_val(&**chosen) + chosen.0.len(),
            Self::Distinct(set) => set.memory_bytes(),
        }
    }

    /// About the length of the array that `values` or `list` would make of it.
    #[inline]
    pub fn list_bytes(&self) -> usize {
        match self {
            Self::Distinct(set) => set.text_bytes() + set.len(),
            Self::Chosen(all) => all.0.len(),
            Self::Empty | Self::Number(..) => 0,
        }
    }

    pub fn write_json(&self, statistic: Statistic, out: &mut Vec<u8>) {
        match (self, statistic) {
            (Self::Empty, Statistic::Count | Statistic::DistinctCount) => out.push(b'0'),
            (Self::Empty, _) => out.extend_from_slice(b"null"),
            (Self::Number(sum, count), Statistic::Avg) => Number::Real(sum.real() / *count as f64).write(out),
            (Self::Number(number, _), _) => number.write(out),
            (Self::Chosen(all), Statistic::List) => out.extend(b"[".iter().chain(&all.0).chain(b"]")),
            (Self::Chosen(chosen), _) => out.extend_from_slice(&chosen.0),
            (Self::Distinct(set), Statistic::DistinctCount) => Number::Whole(set.len() as i64).write(out),
            (Self::Distinct(set), _) => {
                out.push(b'[');
                set.iter().for_each(|json| out.extend(json.iter().chain(b",")));
                close_json(b']', out);
            }
        }
    }
}
