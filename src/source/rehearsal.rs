//! Cuts some bytes into chunks as a source would if a sender on this machine sent them, but with no socket.

use std::io::Cursor;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::guard::TableRule;
use super::{Pipe, elasticsearch, hec, otlp, socket};
use crate::config::{Source, SourceKind};
use crate::flow::{Buffers, Chunk, Origin};
use crate::plan::{Named, Plan};

/// `name` stands for the sender in messages.
pub fn chunks(source: &Source, plan: &Plan, name: &str, bytes: Vec<u8>) -> Result<Vec<Chunk>> {
    let (rules, mut origin) = (plan.sources[&source.name].clone(), origin(source, name));
    let knows =
        |table| plan.targets.iter().any(|own| !matches!(own.named(table, &origin.access), Named::Unknown));
    if matches!(source.kind, SourceKind::Otlp(_)) && knows(otlp::TABLE) {
        origin.table = Some(otlp::TABLE.to_owned());
    }
    let origin = Arc::new(origin);
    let empty = Chunk::new(rules.clone(), origin.clone(), Vec::new());
    match &source.kind {
        SourceKind::Proxy(_) => bail!("source `{}` takes sealed blobs, and no events", source.name),
        SourceKind::Syslog(_) => return socket::rehearse_syslog(&bytes, &empty),
        SourceKind::Otlp(_) => return otlp::rehearse(&bytes, empty),
        SourceKind::Elasticsearch(http) => {
            return elasticsearch::rehearse(&bytes, http.index_field.as_deref(), empty);
        }
        SourceKind::SplunkHec(_) if let Some(chunks) = hec::rehearse(&bytes, empty)? => return Ok(chunks),
        _ => {}
    }
    let mut pipe = Pipe::start(move || Ok(Cursor::new(bytes)), rules, origin, Buffers::default())?;
    let pieces = std::iter::from_fn(|| pipe.next_piece(|| true).transpose());
    Ok(pieces.map(|piece| piece.map(|piece| piece.chunk)).collect::<Result<_, _>>()?)
}

/// One record that has passed its protocol, with the JSON of the fields that came beside it.
pub fn record(source: &Source, plan: &Plan, name: &str, record: &str, fields: &str) -> Chunk {
    let mut chunk =
        Chunk::new(plan.sources[&source.name].clone(), Arc::new(origin(source, name)), record.into());
    chunk.parts[0].is_one_record = true;
    chunk.enclose(fields.as_bytes());
    chunk
}

fn origin(source: &Source, name: &str) -> Origin {
    let peer = Some(Ipv4Addr::LOCALHOST.into());
    let of_peer = |access| Origin::of_peer("", peer, TableRule::new(access, false).for_sender(peer));
    Origin { name: name.to_owned(), ..source.kind.access().map(of_peer).unwrap_or_default() }
}
