//! Parsers, one a format. Each takes a span of text and appends fields to the same event. No I/O.

mod access_log;
mod byte_search;
mod cef;
mod cef_signature;
mod cloud_logs;
mod container;
mod declared;
mod delimited;
mod detect;
mod directive;
mod envelope;
mod fault;
mod framing;
mod header;
mod journald;
pub mod json;
mod kv;
mod line_start;
pub mod lines;
mod multiline;
mod name_prediction;
mod origin;
mod pan_os;
mod parsing;
mod quoted;
mod reader;
mod records;
mod rfc3164;
mod row_naming;
mod slot_list;
mod snare;
mod structured_data;
mod syslog;
mod time;
pub mod xml;

#[cfg(test)]
mod tests;

pub use container::envelope_before;
pub use delimited::Dialect;
pub use fault::Fault;
pub use framing::Framing;
pub use lines::BOM;
pub use origin::OriginReader;
pub use parsing::rename_rivals;
pub use reader::Reader;
pub use records::{Form, Records};
pub use time::{EventTime, arrival, datetime_reader, event_time, find_time};
