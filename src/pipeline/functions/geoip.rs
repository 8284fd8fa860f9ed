//! The `geoip` function: adds the record that a MaxMind database has for an address.

use std::net::IpAddr;

use anyhow::{Context, Result};
use maxminddb::{LookupResult, Reader};

use super::Function;
use crate::config;
use crate::event::{Event, Kind};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::failure;
use crate::pipeline::field_name::Name;

/// A worker remembers so many records as JSON. Most addresses share theirs with many others.
const KNOWN_RECORDS: usize = 2048;

pub struct GeoIp {
    database: Reader<Vec<u8>>,
    address: Name,
    result: Name,
    /// Where each worker keeps those records, by their offsets.
    place: usize,
}

impl GeoIp {
    pub fn new(
        compiler: &mut Compiler,
        config::GeoIp { file, field, result }: &config::GeoIp,
    ) -> Result<Self> {
        let unreadable = || format!("cannot read the MaxMind database {}", file.display());
        compiler.environment.lookups.watch(file).with_context(unreadable)?;
        Ok(Self {
            database: Reader::open_readfile(file).with_context(unreadable)?,
            address: compiler.name(field),
            result: compiler.name(result.as_deref().unwrap_or("geoip")),
            place: compiler.place(),
        })
    }
}

fn as_json(found: &LookupResult<Vec<u8>>) -> Option<Vec<u8>> {
    let record = found.decode::<serde_json::Map<String, serde_json::Value>>();
    let record = record.map_err(|_| failure::note("a record of a MaxMind database cannot be read".into()));
    serde_json::to_vec(&record.ok()??).ok()
}

impl Function for GeoIp {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        let text = editor.get(event, self.address).filter(|value| value.is_text());
        let address = text.and_then(|text| editor.str(text).trim().parse::<IpAddr>().ok());
        let Some(found) = address.and_then(|address| self.database.lookup(address.to_canonical()).ok())
        else {
            return;
        };
        let Some(offset) = found.offset() else { return };
        let record =
            editor.with_state(self.place, |editor, known: &mut foldhash::HashMap<usize, Option<Vec<u8>>>| {
                if known.len() > KNOWN_RECORDS {
                    known.clear();
                }
                known
                    .entry(offset)
                    .or_insert_with(|| as_json(&found))
                    .as_ref()
                    .map(|json| editor.add(Kind::Json, json))
            });
        if record.is_some() {
            editor.set(event, self.result, record);
        }
    }
}
