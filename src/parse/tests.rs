use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::*;
use crate::config::{Config, Override, Parser, Scope};
use crate::event::{Datatype, Event, Field};
use crate::flow::{Chunk, SourceRules};
use crate::table::time::{Arrival, DatetimeReader, write_datetime};

mod damage;
mod formats;
mod messages;
mod multiline;
mod tables;

/// A name, or the settings of a parser in YAML.
fn parser(written: &str) -> Arc<Parser> {
    if !written.contains(':') {
        return Arc::new(Parser::named(written, &Default::default()).unwrap());
    }
    let (name, key, value) = (String::new(), "parsers.own".into(), format!("{{{written}}}"));
    let config = Config::load(None, &[Override { name, scope: Scope::RootYaml, key, value }]).unwrap();
    config.check().unwrap();
    Arc::new(Parser::named("own", &config.parsers).unwrap())
}

/// Frames a stream that arrives `step` bytes at a time.
fn chunks(parser: &Arc<Parser>, text: &[u8], step: usize) -> Vec<Chunk> {
    let rules = Arc::new(SourceRules { parser: parser.clone(), ..SourceRules::default() });
    framed(&rules, text, step)
}

fn framed(rules: &Arc<SourceRules>, text: &[u8], step: usize) -> Vec<Chunk> {
    let (mut framing, mut chunks) = (Framing::new(rules, ""), Vec::new());
    let (mut start, mut end, mut nesting) = (0, 0, Default::default());
    while end < text.len() {
        end = text.len().min(end.saturating_add(step));
        let (read, is_all) = (&text[start..end], end == text.len());
        if framing.look(read, is_all) {
            let boundary = framing.last_boundary(read, nesting, false);
            let len = if is_all { read.len() } else { boundary.at };
            let mut chunk = Chunk::new(rules.clone(), Arc::default(), read[..len].to_vec());
            chunk.parts[0].nesting = std::mem::replace(&mut nesting, boundary.nesting);
            framing.hand_over(&mut chunk.text, &mut chunk.parts[0]);
            chunks.push(chunk);
            start += len;
        }
    }
    chunks
}

struct Seen {
    /// An object of the fields, or the reason why there are none.
    fields: Json,
    datatype: Datatype,
    time: Option<String>,
}

fn see(reader: &mut Reader, chunks: &[Chunk], arrival: &str) -> Vec<Seen> {
    let (mut event, mut seen, mut datetimes) = (Event::default(), Vec::new(), DatetimeReader::new(None));
    let arrival = Arrival { received: datetimes.read(arrival.as_bytes()).unwrap(), written_by: None };
    datetimes = DatetimeReader::for_source(None, None, arrival);
    for (chunk, part) in chunks.iter().flat_map(|chunk| (0..chunk.parts.len()).map(move |part| (chunk, part)))
    {
        reader.scanner.start_text();
        let mut records = Records::new(chunk, part);
        while let Some(form) = records.read(reader, &mut event) {
            let (names, text) = (reader.scanner.names(), reader.scanner.text(&chunk.text));
            let member = |field: &Field| {
                let mut value = Vec::new();
                text.write_json(field.value, &mut value);
                (names.name(field.slot).to_owned(), serde_json::from_slice(&value).unwrap())
            };
            let fields = match form {
                Form::Malformed => reader.fault().to_string().into(),
                _ => Json::Object(event.fields.iter().map(member).collect()),
            };
            let time = event_time(&event, names, text, &mut datetimes).map(|ticks| {
                let mut time = Vec::new();
                write_datetime(ticks, &mut time);
                String::from_utf8(time).unwrap().replace(".0000000", "")
            });
            seen.push(Seen { fields, datatype: event.datatype, time });
        }
    }
    seen
}

const ARRIVAL: &str = "2026-06-01T00:00:00Z";

fn events_at(written: &str, text: &str, arrival: &str) -> Vec<Seen> {
    see(&mut Reader::default(), &chunks(&parser(written), text.as_bytes(), usize::MAX), arrival)
}

fn all_fields(seen: Vec<Seen>) -> Json {
    seen.into_iter().map(|seen| seen.fields).collect()
}

fn rows(written: &str, text: &str) -> Json {
    all_fields(events_at(written, text, ARRIVAL))
}

/// The line is read three times, so that the predicted paths must agree with the slow ones.
fn one(written: &str, line: &str) -> Seen {
    let mut seen = events_at(written, &format!("{line}\n{line}\n{line}"), ARRIVAL);
    assert!(seen.len() == 3 && seen.iter().all(|other| other.fields == seen[0].fields), "in {line}");
    seen.remove(0)
}

#[test]
fn a_parser_reads_only_its_span_and_appends() {
    let records = [
        ("kv", "a=1 b=2"),
        ("json", r#"{"a":"1","b":"2"}"#),
        ("type: csv, fields: [a, b]", "1,2"),
        ("type: elff, fields: [a, b]", "1 2"),
    ];
    for (written, record) in records {
        let source = format!("x=0 {record}3 c=\"4\",5{}", " ".repeat(64));
        let (mut reader, mut event, parser) = (Reader::default(), Event::default(), parser(written));
        for _ in 0..2 {
            reader.read(&parser, source.as_bytes(), 4..4 + record.len(), &mut event).unwrap();
        }
        let text = reader.scanner.text(source.as_bytes());
        let values: Vec<_> = event.fields.iter().map(|field| text.bytes(field.value)).collect();
        assert_eq!(values, [b"1", b"2", b"1", b"2"], "by {written}");
    }
}

#[test]
fn a_time_with_no_year_is_near_its_arrival() {
    let times = [
        ("2027-01-01T00:00:05Z", "Dec 31 23:59:59", "2026-12-31T23:59:59Z"),
        ("2026-12-31T23:59:58Z", "Jan  1 00:00:01", "2027-01-01T00:00:01Z"),
        ("2026-03-01T00:00:00Z", "Sep 10 12:00:00.25", "2025-09-10T12:00:00.2500000Z"),
        ("2026-03-01T00:00:00Z", "Feb 29 12:00:00 CET", "2024-02-29T11:00:00Z"),
        ("2026-03-01T00:00:00Z", "May 02 2017 15:27:43", "2017-05-02T15:27:43Z"),
    ];
    for (arrival, written, expected) in times {
        let seen = events_at("syslog", &format!("<13>{written} h a: m"), arrival);
        assert_eq!(seen[0].time.as_deref(), Some(expected));
    }
}

#[test]
fn the_formats_own_time_comes_first() {
    let lines = [
        ("auto", "<13>May  1 00:00:00 h CEF:0|v|p|1|2|n|3|rt=1700000000000", "2023-11-14T22:13:20Z"),
        ("auto", "<13>May  1 00:00:00 h CEF:0|v|p|1|2|n|3|rt=soon", "2026-05-01T00:00:00Z"),
        ("auto", "LEEF:1.0|v|p|1|2|devTime=Mar 03 2024 10:00:00 GMT+01:00", "2024-03-03T09:00:00Z"),
        ("auto", "<13>May  1 00:00:00 h a: {\"timestamp\":1}", "2026-05-01T00:00:00Z"),
        ("auto", "date=2020-09-08 time=17:23:00 tz=\"+0200\"", "2020-09-08T15:23:00Z"),
        ("auto", "h - - [9/Feb/2017:10:34:12 -0700] \"GET /\" 200 1", "2017-02-09T17:34:12Z"),
        ("auto", "#Fields: date time\n2018-01-01 08:09:10", "2018-01-01T08:09:10Z"),
        (
            "palo_alto_system",
            "1,2020/12/08 13:44:55,1,SYSTEM,a,0,2020/12/08 13:44:50",
            "2020-12-08T13:44:50Z",
        ),
    ];
    for (written, line, expected) in lines {
        assert_eq!(one(written, line).time.as_deref(), Some(expected), "in {line}");
    }
}

#[test]
fn auto_tells_each_format_from_prose() {
    let lines = [
        (Datatype::Json, "<13>1 - h a - - - @cee: {\"a\":1}"),
        (Datatype::Syslog, "Jun 14 15:16:01 h sshd[1]: authentication failure; logname= uid=0"),
        (Datatype::Syslog, "2026-03-01T10:00:00.1+01:00 h cron[7]: {not json}"),
        (Datatype::Kv, "<30>2024:01:02-03:04:05 utm ulogd[1]: id=\"1\" a=2 b=3"),
        (Datatype::Kv, "<189>date=2020-09-08 time=17:23:00"),
        (Datatype::Kv, "2019/06/24 05:10:55 PM Z a=000,b=001,c=002,d=003,e=004"),
        (Datatype::Cef, "1493738863000 h CEF:0|v|p|1|2|n|3|"),
        (Datatype::Leef, "Sep 19 08:26:10 h LEEF:1.0|v|p|1|2|a=1"),
        (Datatype::Clf, "::1 - - [10/Oct/2000:13:55:36 -0700] \"GET /?a=1 b=2\" 200 -"),
        (Datatype::Uncategorized, "2020-09-16T04:20:42.45+01:00 DEBUG main: starting"),
        (Datatype::Uncategorized, "2020-09-16 04:20:42,450 worker started"),
        (Datatype::Uncategorized, "[warn] retrying the upload with timeout=5 and attempts=3"),
        (Datatype::Uncategorized, "hello, world"),
        (Datatype::Uncategorized, "<html>"),
    ];
    for (datatype, line) in lines {
        let seen = one("auto", line);
        assert_eq!(seen.datatype, datatype, "in {line}");
        let has_only_a_level = seen.fields.as_object().unwrap().keys().all(|name| name == "level");
        assert_eq!(has_only_a_level, datatype == Datatype::Uncategorized, "in {line}");
    }
}
