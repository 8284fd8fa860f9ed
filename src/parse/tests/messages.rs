//! Records that a protocol has framed, and line endings.

use super::*;

fn of_messages(written: &str, messages: &[&str]) -> Chunk {
    let rules = Arc::new(SourceRules { parser: parser(written), ..SourceRules::default() });
    let mut chunk = Chunk::new(rules, Arc::default(), Vec::new());
    messages.iter().for_each(|message| chunk.append_message(message.as_bytes()));
    chunk
}

fn fields(written: &str, messages: &[&str]) -> Json {
    all_fields(see(&mut Reader::default(), &[of_messages(written, messages)], ARRIVAL))
}

#[test]
fn messages_of_one_line_share_a_part() {
    let chunk = of_messages("auto", &["a\nb", "c\r\n", "d", "e\rf", "g\nh\n"]);
    let parts: Vec<_> = chunk.parts.iter().map(|part| (part.first_line, part.is_one_record)).collect();
    assert_eq!(parts, [(1, true), (3, false), (5, true), (6, true)]);
}

#[test]
fn json_that_is_cut_off_costs_only_its_own_message() {
    for broken in [[r#"{"a":1,"#, r#""b":2}"#], [r#"{"a":"#, "7}"], ["[9,", "[warn]"]] {
        let chunk = of_messages("auto", &[broken[0], broken[1], r#"{"n":1}"#]);
        let (mut reader, mut event, mut records) = (Reader::default(), Event::default(), Vec::new());
        for part in 0..chunk.parts.len() {
            let mut read = Records::new(&chunk, part);
            while read.read(&mut reader, &mut event).is_some() {
                records.push(
                    str::from_utf8(reader.scanner.text(&chunk.text).bytes(event.raw)).unwrap().to_owned(),
                );
            }
        }
        assert_eq!(records, [broken[0], broken[1], r#"{"n":1}"#]);
    }
}

#[test]
fn a_message_of_xml_is_one_record_unless_it_lists_several() {
    let messages = [
        "<e k='v'><n>0",
        "<e>\n<n>1</n>\n</e>",
        "<events><e n='2'/><e n='3'/></events>",
        "<e n='4'/><e n='5'/>",
    ];
    let events = (1..=5).map(|n| json!({"n": n.to_string(), "xmlElement": "e"}));
    let expected: Json = [json!("XML is cut off")].into_iter().chain(events).collect();
    assert_eq!([fields("auto", &messages), fields("xml", &messages)], [expected.clone(), expected]);
}

#[test]
fn every_parser_takes_a_message_whole() {
    let messages = ["<13>h a: one\n\n two\r\n", "{\"a\":1}\nat b", "[warn]\n{\"a\":1}", "1,\"2\n3\"\n4,5"];
    for written in ["auto", "none", "json", "csv", "tsv", "kv", "clf", "elff", "syslog", "cef", "leef", "xml"]
    {
        for message in messages {
            let (chunk, mut event) = (of_messages(written, &[message]), Event::default());
            let (mut records, mut reader) = (Records::new(&chunk, 0), Reader::default());
            records.read(&mut reader, &mut event).unwrap();
            assert_eq!(event.raw.len(), message.trim_end().len(), "{message:?} by {written}");
            assert_eq!(records.read(&mut reader, &mut event), None, "{message:?} by {written}");
        }
    }
    assert_eq!(fields("auto", &["<13>one\n two"])[0]["message"], "one\n two");
    assert_eq!(fields("type: csv, fields: [a, b]", &["1,\"2\n3\""]), json!([{"a": "1", "b": "2\n3"}]));
    assert_eq!(fields("elff", &["#Fields: a b\n1 2"]), json!([{"a": "1", "b": "2"}]));
}

#[test]
fn a_message_may_hold_several_json_objects() {
    let messages = [" {\n\"n\":1}", "[{\"n\":2},\n{\"n\":3}]", "{\"n\":4}\n{\"n\":5}", "{\n}"];
    for written in ["auto", "json"] {
        assert_eq!(fields(written, &messages), json!([{"n": 1}, {"n": 2}, {"n": 3}, {"n": 4}, {"n": 5}, {}]));
    }
}

#[test]
fn lines_that_end_with_cr_give_the_same_rows() {
    let texts = [
        ("syslog", "<13>May  1 00:00:00 h a: one\n<13>May  1 00:00:01 h a: two\n"),
        ("kv", "a=1 b=2\n\na=3 b=4"),
        ("cef", "CEF:0|v|p|1|2|n|3|a=1\nCEF:0|v|p|1|2|n|3|a=2\n"),
        ("elff", "#Version: 1\n#Fields: a b\n1 2\n#Fields: c\n3\n"),
        ("csv", "a,b\n1,x=y\n2,z\n"),
    ];
    for (named, text) in texts {
        for (written, step) in [(named, 1), (named, usize::MAX), ("auto", 1), ("auto", usize::MAX)] {
            let chunks = chunks(&parser(written), text.replace('\n', "\r").as_bytes(), step);
            let found = all_fields(see(&mut Reader::default(), &chunks, ARRIVAL));
            assert_eq!(found, rows(named, text), "{text:?} by {written}");
        }
    }
    assert_eq!(rows("kv", "a=1\ra=2\ra=3\n").as_array().unwrap().len(), 3);
}

#[test]
fn a_cr_among_lines_that_end_with_lf_is_text() {
    assert_eq!(rows("syslog", "<13>a\rb\rc\n<13>d\n")[0]["message"], "a\rb\rc");
    assert_eq!(rows("syslog", "<13>a\rb\r\n")[0]["message"], "a\rb");
}

#[test]
fn an_unclosed_quote_costs_only_its_own_message() {
    let expected =
        json!(["a quote is not closed", {"field1": "2", "field2": "b"}, {"field1": "3", "field2": "c\""}]);
    assert_eq!(fields("csv", &["1,\"open", "2,b", "3,c\""]), expected);
}
