//! Finds the parts of an RFC 3164 header, with the liberties that devices take.

use std::ops::Range;

use super::byte_search::find;
use super::cef_signature::Signature;
use super::line_start::{epoch_len, is_level, is_prose};
use super::parsing::skip_spaces;
use crate::table::time::{LogTime, Style};

/// Cisco puts up to this many words before the time: a count of the relay's, the host, and a count of its own.
const WORDS_BEFORE_TIME: usize = 3;

/// The parts of a header after its priority. Those that it lacks are empty.
#[derive(Default)]
pub(super) struct Rfc3164 {
    pub time: Range<usize>,
    pub host: Range<usize>,
    pub app: Range<usize>,
    pub pid: Range<usize>,
    /// IOS XR's card, such as `RP/0/RP0/CPU0`.
    pub node: Range<usize>,
    /// As F5 and ESXi put it before the tag.
    pub level: Range<usize>,
    pub end: usize,
}

impl Rfc3164 {
    #[inline]
    pub fn read(text: &[u8], start: usize, has_priority: bool) -> Option<Self> {
        let mut header = Self::default();
        let at = if has_priority { skip_spaces(text, start) } else { start };
        let is_usual =
            |text: &[u8]| text.first().is_some_and(u8::is_ascii_alphabetic) || after_iso_time(text).is_some();
        if !has_priority && !is_usual(&text[at..]) {
            return None;
        }
        match header.read_time(text, at) {
            Some(style) if has_priority || matches!(style, Style::Syslog | Style::YearFirst) => {}
            None if has_priority => return Self::read_unusual(text, at),
            _ => return None,
        }
        header.read_rest(text);
        Some(header)
    }

    /// One that does not start with a date.
    #[inline(never)]
    fn read_unusual(text: &[u8], mut at: usize) -> Option<Self> {
        let mut header = Self::default();
        if let Some(len) = text[at..].strip_prefix(b"1 ").and_then(epoch_len) {
            header.time = at + 2..at + 2 + len;
            header.read_meraki(text);
            return Some(header);
        }
        let mut is_cisco = false;
        for _ in 0..WORDS_BEFORE_TIME {
            let end = find(text, at..text.len(), [b' ', b':', b'[', b'=', b',', b'"', b'|']);
            let (word, rest) = (&text[at..end], &text[end..]);
            let is_count = word.iter().all(u8::is_ascii_digit);
            let is_bare = match rest {
                [b':', ..] => false,
                [b' ', ..] if !is_count => true,
                _ => return None,
            };
            is_cisco |= is_count && !word.is_empty();
            match word {
                [b'%' | b'{', ..] => return None,
                _ if is_count => {}
                _ if word.contains(&b'/') => header.node = at..end,
                _ if header.host.is_empty() => header.host = at..end,
                _ => return None,
            }
            at = skip_spaces(text, end + 1);
            // A star or a point marks a clock that is not in step.
            let time_start = at + usize::from(matches!(text.get(at), Some(b'*' | b'.')));
            if let Some(style) = header.read_time(text, time_start) {
                if is_bare && style != Style::Syslog && is_prose(word) {
                    return None;
                }
                if is_cisco && header.time.end < text.len() && text[header.time.end] == b' ' {
                    header.take_label(text, |rest| rest.starts_with(b":"));
                }
                header.read_rest(text);
                return Some(header);
            }
            if starts_cisco_message(&text[at..]) && !header.host.is_empty() {
                header.end = at;
                return Some(header);
            }
        }
        None
    }

    #[inline]
    fn read_time(&mut self, text: &[u8], at: usize) -> Option<Style> {
        let at = at + usize::from(matches!(text.get(at), Some(b'*' | b'.')));
        let (time, mut rest) = LogTime::read_start(&text[at..]).filter(|(time, _)| time.has_clock())?;
        if let [start @ .., b' ', b'2', b'0', b'4'..=b'9', _] | [start @ .., b' ', b'2', b'1'..=b'9', _, _] =
            &text[..text.len() - rest.len()]
        {
            // So late a year is a host whose name is a number.
            rest = &text[start.len()..];
        }
        if !matches!(rest, [] | [b' ' | b':', ..]) {
            return None;
        }
        self.time = at..text.len() - rest.len();
        if matches!(rest, [b' ', b'A'..=b'Z', b'A'..=b'Z', ..]) && !time.has_offset() {
            self.take_likely_label(text);
        }
        Some(time.style)
    }

    /// Nearly every abbreviation of a zone ends in T, and what follows one shows that it is not the host.
    #[cold]
    fn take_likely_label(&mut self, text: &[u8]) {
        self.take_label(text, |rest| {
            let (at, mut others) = (text.len() - rest.len(), Self::default());
            let has_host_and_tag = || {
                let host = skip_spaces(text, at)..word_end(text, skip_spaces(text, at));
                let is_host =
                    !host.is_empty() && text[host.end - 1] != b':' && !is_level(&text[host.clone()]);
                is_host && others.read_tag(text, skip_spaces(text, host.end)).is_some()
            };
            let is_word = text[..at].ends_with(b"HOST") || text[..at].ends_with(b"TEST");
            text[at - 1] == b'T' && !is_word && (rest.starts_with(b": %") || { has_host_and_tag }())
        });
    }

    fn take_label(&mut self, text: &[u8], fits: impl FnOnce(&[u8]) -> bool) {
        let time = LogTime::read_start(&text[self.time.start..]);
        if let Some(rest) = time.and_then(|(mut time, rest)| time.take_label(rest))
            && fits(rest)
        {
            self.time.end = text.len() - rest.len();
        }
    }

    /// What follows the time.
    #[inline(always)]
    fn read_rest(&mut self, text: &[u8]) {
        let mut at = skip_spaces(text, text.len().min(self.time.end + 1));
        let end = word_end(text, at);
        let is_word = end > at && text.get(end).is_none_or(|next| *next == b' ');
        let is_tag = text[at..end].ends_with(b":") && !text[at..end].ends_with(b"::");
        if self.host.is_empty()
            && is_word
            && !is_tag
            && !starts_payload(&text[at..])
            && !is_esxi_level(&text[at..end])
        {
            self.host = at..end;
            at = skip_spaces(text, end);
            if text[at..].starts_with(b": ") {
                at = skip_spaces(text, at + 1);
            }
        }
        let end = self.read_tag(text, at).or_else(|| self.read_level_and_tag(text, at));
        self.end = end.map_or(at, |end| skip_spaces(text, end));
        if self.host.is_empty() && self.pid.is_empty() && starts_cisco_message(&text[self.end..]) {
            // Cisco's devices put a colon after their own name.
            self.host = std::mem::take(&mut self.app);
        }
    }

    /// After seconds since 1970 come the device and the kind of event, each as a bare word.
    fn read_meraki(&mut self, text: &[u8]) {
        self.end = skip_spaces(text, self.time.end);
        for part in [&mut self.host, &mut self.app] {
            let end = word_end(text, self.end);
            if text.get(end) == Some(&b' ') && !starts_payload(&text[self.end..]) {
                (*part, self.end) = (self.end..end, skip_spaces(text, end));
            }
        }
    }

    /// `app:` or `app[pid]:`. Cisco's `%ASA-6-302021:` is left to the message, where queries look for it.
    #[inline]
    fn read_tag(&mut self, text: &[u8], start: usize) -> Option<usize> {
        if text[start..].starts_with(b"%") || starts_payload(&text[start..]) {
            return None;
        }
        let app_end = find(text, start..text.len(), [b' ', b':', b'[', b'=', b',', b'"']);
        let (mut pid, mut end) = (0..0, app_end);
        if text.get(app_end) == Some(&b'[') {
            pid = app_end + 1..find(text, app_end..text.len(), [b']', b' ']);
            end = pid.end + 1;
            text.get(pid.end).filter(|close| **close == b']')?;
        }
        end += match &text[end..] {
            _ if app_end == start => return None,
            [b':'] | [b':', b' ', ..] => 1,
            [b':', rest @ ..] if !pid.is_empty() || starts_payload(rest) || starts_pair(rest) => 1,
            [] | [b' ', ..] if !pid.is_empty() => 0,
            _ => return None,
        };
        (self.app, self.pid) = (start..app_end, pid);
        Some(end)
    }

    #[inline(never)]
    fn read_level_and_tag(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let level = start..find(text, start..text.len(), [b' ']);
        let word = &text[level.clone()];
        if !(word.first()?.is_ascii_lowercase() && is_level(word) || is_esxi_level(word)) {
            return None;
        }
        self.read_tag(text, skip_spaces(text, level.end)).inspect(|_| self.level = level)
    }

    /// Whether it has more than any log line that starts with a time would have.
    pub fn is_convincing(&self, text: &[u8]) -> bool {
        let (host, time) = (&text[self.host.clone()], &text[self.time.clone()]);
        let has_payload = || starts_payload(&text[self.end..]) || starts_cisco_message(&text[self.end..]);
        let is_daemon = time[0].is_ascii_alphabetic() && !self.pid.is_empty();
        if is_level(host) && !(is_daemon && host[0].is_ascii_lowercase()) {
            return false;
        }
        if time[0].is_ascii_alphabetic() {
            return !host.is_empty() || !self.app.is_empty() || has_payload();
        }
        !self.level.is_empty() && host.is_empty()
            || !host.is_empty() && (!self.app.is_empty() && time.get(10) == Some(&b'T') || has_payload())
    }
}

#[inline(always)]
pub(super) fn starts_payload(text: &[u8]) -> bool {
    text.starts_with(b"{") || Signature::starts(text)
}

fn starts_pair(text: &[u8]) -> bool {
    let len = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    len > 0 && text[len..].starts_with(b"=\"")
}

/// `%ASA-6-302021:`.
fn starts_cisco_message(text: &[u8]) -> bool {
    matches!(text, [b'%', b'A'..=b'Z', ..]) && text[..word_end(text, 0)].contains(&b'-')
}

/// `In(166)`: two letters of the level, and the priority.
#[inline]
fn is_esxi_level(word: &[u8]) -> bool {
    matches!(word, [b'A'..=b'Z', b'a'..=b'z', b'(', b'0'..=b'9', .., b')' | b']'])
}

#[inline]
fn word_end(text: &[u8], start: usize) -> usize {
    find(text, start..text.len(), [b' ', b'[', b'=', b',', b'"', b'|'])
}

/// What follows the `2026-03-01T10:00:00` at the start of `text`.
#[inline(always)]
pub(super) fn after_iso_time(text: &[u8]) -> Option<&[u8]> {
    let (
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, b'0'..=b'9'],
        rest,
    ) = text.split_first_chunk::<19>()?
    else {
        return None;
    };
    Some(rest)
}
