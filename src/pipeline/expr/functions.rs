//! The global functions, and those of Cribl's `C` library.

use std::fmt::Write;
use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use ipnet::IpNet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::Digest;

use super::arguments::Arguments;
use super::error::CompileError;
use super::failure;
use super::methods::BuiltinSignature;
use super::text::{self, MAX_STRING_BYTES, StringBuilder, is_space};
use super::value::Val;
use super::{date, number, time, xml};

const URI_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

pub fn find(path: &str) -> Option<BuiltinSignature> {
    Some(match path {
        "Number" => (1..=1, |call| Some(Val::Number(call.number(0)))),
        "String" => (1..=1, |call| call.text(0).map(Val::Str)),
        "Boolean" => (1..=1, |call| Some(Val::Bool(call.value(0).is_truthy()))),
        "parseInt" | "Number.parseInt" => (1..=2, parse_int),
        "parseFloat" | "Number.parseFloat" => (1..=1, parse_float),
        "isNaN" => (1..=1, |call| Some(Val::Bool(call.number(0).is_nan()))),
        "Number.isNaN" => (1..=1, |call| is_number(call, f64::is_nan)),
        "Number.isInteger" => (1..=1, |call| is_number(call, |number| number.fract() == 0.0)),
        "Array.isArray" => (1..=1, |call| Some(Val::Bool(call.value(0).is_array()))),
        "JSON.stringify" => (1..=1, stringify),
        "Math.abs" => (1..=1, |call| math(call, f64::abs)),
        "Math.ceil" => (1..=1, |call| math(call, f64::ceil)),
        "Math.floor" => (1..=1, |call| math(call, f64::floor)),
        "Math.round" => (1..=1, |call| math(call, number::round)),
        "Math.trunc" => (1..=1, |call| math(call, f64::trunc)),
        "Math.min" => (0..=usize::MAX, |call| Some(Val::Number(-greatest(call, -1.0)))),
        "Math.max" => (0..=usize::MAX, |call| Some(Val::Number(greatest(call, 1.0)))),
        "encodeURIComponent" => (1..=1, |call| encode_uri(call.text(0)?, call)),
        "decodeURIComponent" => (1..=1, |call| {
            decode_uri(call.text(0)?, call)
                .or_else(|| failure::fail("`decodeURIComponent` was given a bad escape"))
        }),
        "new Date" => (0..=1, time::new_date),
        "Date.parse" => (1..=1, |call| Some(Val::Number(date::parse(call.text(0)?)))),
        "C.Time.strftime" => (2..=3, time::strftime),
        "C.Time.strptime" => (2..=4, time::strptime),
        "C.Time.adjustTZ" => (2..=3, time::adjust_zone),
        "C.Mask.md5" => (1..=2, hash::<md5::Md5>),
        "C.Mask.sha1" => (1..=2, hash::<sha1::Sha1>),
        "C.Mask.sha256" => (1..=2, hash::<sha2::Sha256>),
        "C.Mask.sha512" => (1..=2, hash::<sha2::Sha512>),
        "C.Mask.repeat" => (0..=2, mask_repeat),
        "C.Mask.isCC" => (1..=1, |call| Some(Val::Bool(is_card_number(call.text(0)?)))),
        "C.Net.cidrMatch" => (2..=2, cidr_match),
        "C.Net.isPrivate" => {
            (1..=1, |call| is_address(call, |ip| matches!(ip, IpAddr::V4(v4) if v4.is_private())))
        }
        "C.Net.isIp" => (1..=1, |call| is_address(call, |_| true)),
        "C.Net.isIpV4" => (1..=1, |call| is_address(call, |ip| ip.is_ipv4())),
        "C.Net.isIpV6" => (1..=1, |call| is_address(call, |ip| ip.is_ipv6())),
        "C.Decode.base64" => (1..=1, decode_base64),
        "C.Decode.hex" => (1..=1, |call| Some(Val::Number(number::parse_int(call.present_text(0)?, 16)))),
        "C.Decode.uri" => (1..=1, |call| decode_uri(call.present_text(0)?, call)),
        "C.Encode.base64" => (1..=1, encode_base64),
        "C.Encode.uri" => (1..=1, |call| encode_uri(call.present_text(0)?, call)),
        "C.Text.parseXml" => (1..=4, xml::parse),
        "C.Text.parseWinEvent" => (1..=2, xml::parse_windows_event),
        "String.fromCharCode" => (1..=1, from_char_code),
        "C.os.hostname" => {
            (0..=0, |call| Some(Val::Str(call.arena.alloc_str(gethostname::gethostname().to_str()?))))
        }
        _ => return None,
    })
}

fn parse_int(call: Arguments<'_>) -> Option<Val<'_>> {
    Some(Val::Number(number::parse_int(call.text(0)?, number::to_int32(call.number(1)))))
}

fn parse_float(call: Arguments<'_>) -> Option<Val<'_>> {
    Some(Val::Number(number::decimal_prefix(call.text(0)?.trim_start_matches(is_space)).0))
}

fn from_char_code(call: Arguments<'_>) -> Option<Val<'_>> {
    let unit = char::from_u32(u32::from(number::to_int32(call.number(0)) as u16));
    text::collect([unit.unwrap_or(char::REPLACEMENT_CHARACTER)].into_iter(), call.arena).map(Val::Str)
}

fn is_number(call: Arguments<'_>, test: fn(f64) -> bool) -> Option<Val<'_>> {
    Some(Val::Bool(call.value(0).as_number().is_some_and(test)))
}

fn math(call: Arguments<'_>, function: fn(f64) -> f64) -> Option<Val<'_>> {
    Some(Val::Number(function(call.number(0))))
}

/// The greatest of the arguments, each multiplied by `sign`. Any NaN wins.
fn greatest(call: Arguments<'_>, sign: f64) -> f64 {
    let numbers = call.values.iter().map(|value| sign * value.to_number());
    numbers.fold(f64::NEG_INFINITY, |best, next| {
        if best.is_nan() || next.is_nan() { f64::NAN } else { std::cmp::max_by(best, next, f64::total_cmp) }
    })
}

fn stringify(call: Arguments<'_>) -> Option<Val<'_>> {
    let mut out = Vec::with_capacity(256);
    call.optional(0)?.write_json(&mut out);
    let text = str::from_utf8(&out).ok().filter(|text| text.len() <= MAX_STRING_BYTES)?;
    Some(Val::Str(call.arena.alloc_str(text)))
}

/// In hexadecimal. A positive length keeps that many digits from the left, and a negative one from the right.
fn hash<D: Digest>(call: Arguments<'_>) -> Option<Val<'_>> {
    let digest = D::digest(call.present_text(0)?);
    let nibbles = digest.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let hex = text::collect(nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)), call.arena)?;
    let length = call.integer(1, 0);
    let kept = length.unsigned_abs().min(hex.len() as u64) as usize;
    Some(Val::Str(match length {
        0 => hex,
        1.. => &hex[..kept],
        _ => &hex[hex.len() - kept..],
    }))
}

fn mask_repeat(call: Arguments<'_>) -> Option<Val<'_>> {
    let piece = call.optional(1).unwrap_or(Val::Str("X")).text(call.arena)?;
    let count = usize::try_from(call.integer(0, 4)).ok()?;
    let mut out = StringBuilder::new(
        piece.len().checked_mul(count).filter(|&size| size <= MAX_STRING_BYTES)?,
        call.arena,
    );
    (0..if piece.is_empty() { 0 } else { count }).for_each(|_| out.push(piece));
    out.finish().map(Val::Str)
}

/// Whether `text` is 12 to 19 digits, perhaps grouped, with a correct Luhn check digit.
fn is_card_number(text: &str) -> bool {
    let digits = text.chars().rev().filter(|c| !matches!(c, ' ' | '-')).map(|c| c.to_digit(10));
    let weigh = |(index, digit): (usize, Option<u32>)| {
        digit.map(|d| if index % 2 == 1 { d * 2 % 10 + d / 5 } else { d })
    };
    (12..=19).contains(&digits.clone().count())
        && digits.enumerate().map(weigh).sum::<Option<u32>>().is_some_and(|sum| sum % 10 == 0)
}

fn address(value: Val<'_>) -> Option<IpAddr> {
    value.as_str()?.parse().ok()
}

fn is_address(call: Arguments<'_>, test: fn(IpAddr) -> bool) -> Option<Val<'_>> {
    Some(Val::Bool(address(call.value(0)).is_some_and(test)))
}

pub fn check_range(range: &str) -> Result<(), CompileError> {
    let refusal = |_| CompileError::new(format!("`{range}` is not an address range such as 10.0.0.0/8"));
    range.parse::<IpNet>().map(drop).map_err(refusal)
}

fn cidr_match(call: Arguments<'_>) -> Option<Val<'_>> {
    let range = call.text(0)?.parse::<IpNet>().ok();
    Some(Val::Bool(
        range.zip(address(call.value(1))).is_some_and(|(range, address)| range.contains(&address)),
    ))
}

fn encode_uri<'a>(text: &str, call: Arguments<'a>) -> Option<Val<'a>> {
    let mut out = StringBuilder::new(text.len(), call.arena);
    write!(out, "{}", utf8_percent_encode(text, URI_ESCAPED)).ok()?;
    out.finish().map(Val::Str)
}

fn decode_uri<'a>(text: &str, call: Arguments<'a>) -> Option<Val<'a>> {
    if !text.split('%').skip(1).all(|mut escape| text::take_hex(&mut escape, 2).is_some()) {
        return None;
    }
    let bytes = bumpalo::collections::Vec::from_iter_in(percent_decode_str(text), call.arena);
    str::from_utf8(bytes.into_bump_slice()).ok().map(Val::Str)
}

fn encode_base64(call: Arguments<'_>) -> Option<Val<'_>> {
    let text = call.present_text(0)?;
    let size = base64::encoded_len(text.len(), true).filter(|&size| size <= MAX_STRING_BYTES)?;
    let out = call.arena.alloc_slice_fill_copy(size, 0);
    STANDARD.encode_slice(text, out).ok()?;
    str::from_utf8(out).ok().map(Val::Str)
}

/// Takes either alphabet, with or without padding. Bytes that are not UTF-8 become U+FFFD.
fn decode_base64(call: Arguments<'_>) -> Option<Val<'_>> {
    let text = call.present_text(0)?.trim_ascii().trim_end_matches('=');
    let engine = if text.contains(['-', '_']) { &URL_SAFE_NO_PAD } else { &STANDARD_NO_PAD };
    let bytes = call.arena.alloc_slice_fill_copy(base64::decoded_len_estimate(text.len()), 0);
    let size = engine.decode_slice(text, bytes).ok()?;
    let mut out = StringBuilder::new(size, call.arena);
    out.push(&String::from_utf8_lossy(&bytes[..size]));
    out.finish().map(Val::Str)
}
