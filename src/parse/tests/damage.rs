//! No input makes a parser panic, stall, or give a result that depends on what it has seen before.

use std::time::{Duration, Instant};

use super::*;

const ROUNDS: usize = 1000;
const SEEDS: [&str; 14] = [
    "id,name,note\n1,\"a\n\"\"b\"\"\",é\n2,x\\,y,-\n",
    "#Fields: date time cs(x)\n2020-01-01 10:00:00 \"a \"\"b\"\n#Fields: a\tb\n1\t\"2\"\n",
    "date=2020-09-08 time=17:23:00 tz=\"+0200\" msg=\"é \\\"q\\\"\", e= \"k k\"='v';a[0]=x|b=y\n",
    "h - - [10/Oct/2000:13:55:36 -0700] \"GET /é\\\" HTTP/1.0\" 200 2326 \"-\" \"a b\"\n",
    "<165>1 2003-10-11T22:14:15.003Z h a 1 ID [x@1 a=\"\\]é\" a=\"2\"][y] \u{feff}hi\n",
    "12 <13>52: r1: *Mar  1 2020 18:46:11.1 GMT+01:00: app[1]: é\n",
    "Jun  4 15:16:01 2020 h a: @cee: {\"host\":\"\\u00e9\",\"n\":[1]}\n",
    "2019-02-19T12:02:54Z h CEF:0|a\\|é|p|1|2|n|3|rt=Feb 28 2021 18:20:54 msg=a\\=é\\\\ name=x\n",
    "LEEF:2.0|v|p|1|2|x5E|a=é^b c=2\\=^\n",
    "LEEF:1.0|v|p|1|2|a=é\t b=2\n",
    "<14>Sep 16 10:00:02 fw 1,2020/12/08 13:44:55,\"é\",4\n",
    "[{\"a\":1},\n2]\n",
    "Title\n\na;b\r1,5;é\r",
    "[warn] plain é\n",
];
const PARSERS: [&str; 14] = [
    "auto",
    "csv",
    "tsv",
    "delimited",
    "kv",
    "clf",
    "elff",
    "syslog",
    "cef",
    "leef",
    "palo_alto_system",
    "aws_s3_access",
    "type: kv, clean_fields: true, allowed_key_chars: [' '], allowed_value_chars: [' ', ',']",
    "type: csv, header: true, delimiter: ',', escape: '\\'",
];

fn damaged(random: &mut fastrand::Rng) -> String {
    let special: Vec<char> = "\"'\\,;|=: \t\r\n[]<>{}#-019é\0".chars().collect();
    let mut text: Vec<char> = random.choice(SEEDS).unwrap().chars().collect();
    for _ in 0..random.usize(..5) {
        let at = random.usize(..=text.len());
        let end = text.len().min(at + random.usize(..4));
        match random.usize(..8) {
            0 => text.truncate(at),
            1 => drop(text.splice(at..at, random.choice(SEEDS).unwrap().chars().skip(random.usize(..20)))),
            2 | 3 => drop(text.drain(at..end)),
            _ => drop(text.splice(at..end, [special[random.usize(..special.len())]])),
        }
    }
    text.into_iter().collect()
}

#[test]
fn damaged_records_parse_alike_whatever_came_before() {
    let (mut random, mut veteran, parsers) =
        (fastrand::Rng::with_seed(1), Reader::default(), PARSERS.map(parser));
    for _ in 0..ROUNDS {
        let text = damaged(&mut random) + &damaged(&mut random);
        for parser in &parsers {
            let whole = chunks(parser, text.as_bytes(), usize::MAX);
            let expected = all_fields(see(&mut Reader::default(), &whole, ARRIVAL));
            assert_eq!(all_fields(see(&mut veteran, &whole, ARRIVAL)), expected, "{text:?} by {parser:?}");
        }
    }
}

#[test]
fn damaged_rows_parse_alike_wherever_they_are_cut() {
    let mut random = fastrand::Rng::with_seed(2);
    let parsers =
        ["type: csv, header: false, delimiter: ','", "type: delimited, fields: [a, b]", "elff"].map(parser);
    for _ in 0..ROUNDS {
        // The first line ending settles what a CR is.
        let text = format!("\n{}{}", damaged(&mut random), damaged(&mut random));
        for parser in &parsers {
            let read = |step| {
                all_fields(see(&mut Reader::default(), &chunks(parser, text.as_bytes(), step), ARRIVAL))
            };
            assert_eq!(read(random.usize(1..20)), read(usize::MAX), "{text:?} by {parser:?}");
        }
    }
}

#[test]
fn lines_after_an_array_that_is_never_closed_are_not_its_elements() {
    let text = "[\n{\"a\":1},\n{\"a\":2}\nrestarted\n[]\nready\n";
    for step in 1..=text.len() {
        let seen = see(&mut Reader::default(), &chunks(&parser("auto"), text.as_bytes(), step), ARRIVAL);
        assert_eq!(all_fields(seen), json!([{"a": 1}, {"a": 2}, {}, {}]), "{step}");
    }
}

#[test]
fn no_repeated_pattern_takes_more_than_linear_time() {
    const BYTES: usize = 100_000;
    let starts =
        ["", "a=1,b=", "a=\"", "CEF:0|||||||", "LEEF:1.0|||||a=\t", "<1>1 - - - - - [a b=\"", "a,b\n"];
    let patterns =
        [" ", ",", "a", "=", "a =", "\"", "\\\" ", "[ ", "x\",\"y\n", ",\"\n", "\" a=\"\\", "#\n", "a b"];
    for parser in ["auto", "delimited", "kv", "elff", "aws_s3_access"].map(parser) {
        for (start, pattern) in starts.iter().flat_map(|start| patterns.map(|pattern| (start, pattern))) {
            let text = format!("{start}{}", pattern.repeat(BYTES / pattern.len()));
            let (began, mut reader, mut event) = (Instant::now(), Reader::default(), Event::default());
            for chunk in chunks(&parser, text.as_bytes(), usize::MAX) {
                let mut records = Records::new(&chunk, 0);
                while records.read(&mut reader, &mut event).is_some() {}
            }
            assert!(began.elapsed() < Duration::from_secs(10), "{start:?} and {pattern:?} by {parser:?}");
        }
    }
}
