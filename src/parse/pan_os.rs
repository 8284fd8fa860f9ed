//! A PAN-OS stream mixes log types, and each has its own list of fields.

use crate::config::Parser;
use crate::event::{Field, Text};

const TYPE: usize = 3;
/// Where a configuration log has its action flags, unless it has the values before and after the change.
const SHORT_CONFIG_FLAGS: usize = 15;

/// The library's parser for the row, if that is not `named`.
#[inline]
pub(super) fn other_parser(named: &Parser, row: &[Field], text: Text) -> Option<&'static Parser> {
    let value = |place: usize| row.get(place).map_or(&[][..], |field| text.bytes(field.value));
    let named = named.name.as_deref()?;
    let own = match value(TYPE) {
        b"TRAFFIC" => "palo_alto_traffic",
        b"THREAT" => "palo_alto_threat",
        b"SYSTEM" => "palo_alto_system",
        b"CONFIG" if named.starts_with("palo_alto_config") => named,
        b"CONFIG" if value(SHORT_CONFIG_FLAGS).starts_with(b"0x") => "palo_alto_config_short",
        b"CONFIG" => "palo_alto_config",
        b"USERID" => "palo_alto_userid",
        b"HIPMATCH" | b"HIP-MATCH" => "palo_alto_hipmatch",
        b"GLOBALPROTECT" => "palo_alto_globalprotect",
        b"AUTH" | b"AUTHENTICATION" => "palo_alto_auth",
        b"CORRELATION" => "palo_alto_correlation",
        b"DECRYPTION" => "palo_alto_decryption",
        b"IPTAG" | b"GTP" | b"SCTP" | b"START" | b"END" | b"AUDIT" => "palo_alto_other",
        _ => named,
    };
    (own != named).then(|| Parser::built_in(own))?
}
