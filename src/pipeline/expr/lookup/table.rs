//! Finds the rows of a file by their keys: texts, address ranges or patterns.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hasher};
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use ipnet::IpNet;
use regex::{RegexSet, RegexSetBuilder};

use super::Wanted;
use super::file::{Cells, CsvFile};
use crate::config::{LookupMatch, LookupPick};
use crate::pipeline::expr::error::CompileError;
use crate::pipeline::expr::js_regex::JsRegex;
use crate::pipeline::expr::matcher::{Haystack, Matcher};

/// A little under the 57,344 that a table of 65,536 buckets holds.
const SHARD_ROWS: usize = 55_000;
/// So many patterns are searched for at once. More would outgrow the automaton's cache.
const SET_PATTERNS: usize = 128;

#[derive(Debug)]
pub struct LookupTable {
    pub(super) file: Arc<CsvFile>,
    wanted: Wanted,
    key_columns: Vec<usize>,
    /// Where each row starts, in the shard that its key's hash picks. One table could be over half empty.
    shards: Vec<HashTable<u32>>,
    hasher: RandomState,
    /// The lengths of the prefixes that the ranges have, for IPv4 and for IPv6, longest first.
    prefixes: [Vec<u8>; 2],
    patterns: Vec<(u32, Matcher)>,
    sets: Vec<RegexSet>,
}

impl LookupTable {
    pub(super) fn new(file: Arc<CsvFile>, wanted: &Wanted) -> Result<Self, CompileError> {
        let mut key_columns =
            wanted.key_columns.iter().map(|name| file.position(name)).collect::<Result<Vec<_>, _>>()?;
        key_columns.resize(key_columns.len().max(1), 0);
        let (wanted, hasher, (shards, prefixes, patterns, sets)) =
            (wanted.clone(), RandomState::default(), Default::default());
        let mut table = Self { file, wanted, key_columns, shards, hasher, prefixes, patterns, sets };
        let indexed = match table.wanted.matching {
            LookupMatch::Exact => {
                table.shards = table.index(|_| true);
                Ok(())
            }
            LookupMatch::Cidr => table.index_ranges(),
            LookupMatch::Regex => table.index_patterns(),
        };
        indexed.map_err(|cause| {
            CompileError::new(format!("lookup file {}: {cause}", table.file.path.display()))
        })?;
        Ok(table)
    }

    pub(super) fn is_for(&self, file: &Arc<CsvFile>, wanted: &Wanted) -> bool {
        Arc::ptr_eq(&self.file, file) && self.wanted == *wanted
    }

    pub(super) fn matching(&self) -> LookupMatch {
        self.wanted.matching
    }

    pub fn columns(&self) -> &[String] {
        &self.file.columns
    }

    /// Where `column` is in each row.
    pub fn position(&self, column: &str) -> Result<usize, CompileError> {
        self.file.position(column)
    }

    /// `keys` has one for each key column. Of the rows that share a text or a range, only the first is ever found.
    #[inline]
    pub fn row(&self, keys: &[&str], pick: LookupPick) -> Option<Cells<'_>> {
        let row = match (self.wanted.matching, pick) {
            (LookupMatch::Exact, _) => self
                .find(self.hash_texts(keys.iter().copied()), |row| self.has_texts(row, keys.iter().copied())),
            (LookupMatch::Cidr, LookupPick::Specific) => self.ranges_around(keys[0]).next(),
            (LookupMatch::Cidr, _) => self.ranges_around(keys[0]).min(),
            (LookupMatch::Regex, LookupPick::Specific) => self
                .patterns_in(keys[0])
                .min_by_key(|(_, length)| std::cmp::Reverse(*length))
                .map(|(row, _)| row),
            (LookupMatch::Regex, _) => self.patterns_in(keys[0]).next().map(|(row, _)| row),
        };
        row.map(|row| self.file.cells(row))
    }

    /// In the file's order.
    pub fn all_rows(&self, keys: &[&str]) -> Vec<Cells<'_>> {
        let mut rows: Vec<_> = match self.wanted.matching {
            LookupMatch::Cidr => self.ranges_around(keys[0]).collect(),
            _ => self.patterns_in(keys[0]).map(|(row, _)| row).collect(),
        };
        rows.sort_unstable();
        rows.into_iter().map(|row| self.file.cells(row)).collect()
    }

    fn texts(&self, row: u32) -> impl Iterator<Item = &str> {
        self.key_columns.iter().map(move |column| self.file.cell(row, *column))
    }

    #[inline]
    fn folded<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let has_case = |byte: u8| byte.is_ascii_uppercase() || !byte.is_ascii();
        if self.wanted.ignores_case && text.bytes().any(has_case) {
            text.to_lowercase().into()
        } else {
            text.into()
        }
    }

    #[inline]
    fn hash_texts<'a>(&self, texts: impl Iterator<Item = &'a str>) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        texts.for_each(|text| hasher.write(self.folded(text).as_bytes()));
        hasher.finish()
    }

    #[inline]
    fn has_texts<'a>(&self, row: u32, texts: impl Iterator<Item = &'a str>) -> bool {
        self.texts(row).zip(texts).all(|(own, text)| self.folded(own) == self.folded(text))
    }

    /// A bare address is a range of one.
    fn range(&self, row: u32) -> Option<IpNet> {
        let text = self.file.cell(row, self.key_columns[0]).trim();
        text.parse()
            .map(|range: IpNet| range.trunc())
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
            .ok()
    }

    fn index(&self, has_key: impl Fn(u32) -> bool) -> Vec<HashTable<u32>> {
        let (count, is_range) =
            (self.file.row_count / SHARD_ROWS + 1, self.wanted.matching == LookupMatch::Cidr);
        let mut shards: Vec<_> =
            (0..count).map(|_| HashTable::with_capacity(self.file.row_count / count)).collect();
        let hash = |row: &u32| {
            if is_range { self.hasher.hash_one(self.range(*row)) } else { self.hash_texts(self.texts(*row)) }
        };
        for row in self.file.rows().filter(|row| has_key(*row)) {
            let is_alike = |earlier: &u32| {
                if is_range {
                    self.range(*earlier) == self.range(row)
                } else {
                    self.has_texts(*earlier, self.texts(row))
                }
            };
            let own = hash(&row);
            shards[shard_of(own, count)].entry(own, is_alike, hash).or_insert(row);
        }
        // Many rows may have had the same key.
        shards.iter_mut().for_each(|shard| shard.shrink_to_fit(hash));
        shards
    }

    #[inline]
    fn find(&self, hash: u64, is_wanted: impl Fn(u32) -> bool) -> Option<u32> {
        self.shards[shard_of(hash, self.shards.len())].find(hash, |row| is_wanted(*row)).copied()
    }

    /// The rows whose key is neither blank nor a comment, each with its number.
    fn keyed_rows(&self) -> impl Iterator<Item = (usize, u32, &str)> {
        let rows = (1..)
            .zip(self.file.rows())
            .map(|(number, row)| (number, row, self.file.cell(row, self.key_columns[0])));
        rows.filter(|(.., key)| !key.trim().is_empty() && !key.starts_with("# "))
    }

    /// Real lists have stray rows, which no address could match anyway. With nothing but those, the column is the wrong one.
    fn index_ranges(&mut self) -> Result<(), String> {
        let (mut lengths, mut stray) = ([[false; 129]; 2], None);
        for (number, row, key) in self.keyed_rows() {
            match self.range(row) {
                Some(range) => {
                    lengths[usize::from(range.addr().is_ipv6())][usize::from(range.prefix_len())] = true
                }
                None => {
                    _ = stray.get_or_insert_with(|| {
                        format!("row {number}: {key:?} is not a range such as 10.0.0.0/8")
                    })
                }
            }
        }
        match stray {
            Some(stray) if !lengths.as_flattened().contains(&true) => return Err(stray),
            Some(stray) => tracing::warn!(
                "lookup file {}: {stray}, and such rows match nothing",
                self.file.path.display()
            ),
            None => {}
        }
        self.prefixes =
            lengths.map(|has| (0..=128).rev().filter(|length| has[usize::from(*length)]).collect());
        self.shards = self.index(|row| self.range(row).is_some());
        Ok(())
    }

    /// The narrowest first.
    fn ranges_around(&self, key: &str) -> impl Iterator<Item = u32> {
        let address = key.trim().parse::<IpAddr>().ok().map(|address| address.to_canonical());
        address.into_iter().flat_map(move |address| {
            self.prefixes[usize::from(address.is_ipv6())].iter().filter_map(move |length| {
                let range = Some(IpNet::new(address, *length).ok()?.trunc());
                self.find(self.hasher.hash_one(range), |row| self.range(row) == range)
            })
        })
    }

    fn index_patterns(&mut self) -> Result<(), String> {
        let flags = if self.wanted.ignores_case { "i" } else { "" };
        let patterns = self.keyed_rows().map(|(number, row, key)| {
            JsRegex::new(key, flags)
                .map(|regex| (row, Matcher::new(regex)))
                .map_err(|error| format!("row {number}: {error}"))
        });
        self.patterns = patterns.collect::<Result<_, _>>()?;
        let sets = self.patterns.chunks(SET_PATTERNS).map(|some| {
            // Each has been held to the size limit on its own.
            RegexSetBuilder::new(some.iter().map(|(_, own)| own.regex.as_str()))
                .size_limit(usize::MAX)
                .build()
        });
        self.sets = sets.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
        Ok(())
    }

    /// In the file's order, each with the length of its match.
    fn patterns_in<'a>(&'a self, key: &'a str) -> impl Iterator<Item = (u32, usize)> {
        let sets =
            self.sets.iter().zip(self.patterns.chunks(SET_PATTERNS)).filter(|(set, _)| set.is_match(key));
        let candidates =
            sets.flat_map(|(set, some)| set.matches(key).into_iter().map(move |index| &some[index]));
        candidates.filter_map(|(row, matcher)| {
            let (start, end) = matcher.groups(Haystack::new(key), 0, |groups| groups.get(0))??;
            Some((*row, end - start))
        })
    }
}

/// By bits that a table of a shard's size does not use itself.
fn shard_of(hash: u64, shards: usize) -> usize {
    ((u64::from((hash >> 24) as u32) * shards as u64) >> 32) as usize
}
