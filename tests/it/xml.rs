//! XML and Windows events: their fields, their layouts, and each way in.

mod masks;
mod windows;

use std::io::Write;

use serde_json::{Value, json};

use crate::following::{RAW, await_lines, lines};
use crate::harness::{Sandbox, post};
use crate::listeners::{connect, listen_with};

const NAMESPACE: &str = "xmlns='http://schemas.microsoft.com/win/2004/08/events/event'";

/// A Windows event whose `n` is its number, with a line break in a value.
fn event(n: usize) -> String {
    format!(
        "<Event {NAMESPACE}><System><EventID>4672</EventID><TimeCreated SystemTime='2026-12-14T10:40:00Z'/></System>\
         <EventData><Data Name='n'>{n}</Data><Data Name='List'>a\r\n\t\t\tb</Data></EventData></Event>"
    )
}

fn events(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(event).collect()
}

fn preview(parser: &str, text: impl AsRef<[u8]>) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", text);
    sandbox.run(&["preview", "in.log", "--parser", parser]).exits(0).json_lines()
}

fn fields_of(mut event: Value) -> Value {
    let is_added = |name: &str| ["_raw", "_time", "datatype", "isParsed"].contains(&name);
    event.as_object_mut().unwrap().retain(|name, _| !is_added(name));
    event
}

/// The fields of each event, which `auto` and `xml` must agree on.
#[track_caller]
fn fields(text: impl AsRef<[u8]>) -> Value {
    let [guessed, named] =
        ["auto", "xml"].map(|parser| preview(parser, &text).into_iter().map(fields_of).collect::<Value>());
    assert_eq!(guessed, named);
    named
}

#[test]
fn an_element_gives_a_tree_of_its_attributes_and_children() {
    let order = "<o:order xmlns:o='urn:o' id=\"007\" note='a &amp; b > c'><o:user id='1'>Kim</o:user><id>8</id>\
        <item><sku>a</sku><tag>x</tag><tag>\"y\"</tag></item><empty/><item sku='b'/>\
        <sql>a &lt; <![CDATA[<b> &amp;]]>&#x41;&#66;<!-- c -->!</sql><p>one<br/>two</p><pad> x </pad></o:order>";
    let expected = json!({
        "xmlElement": "o:order", "id": ["007", "8"], "note": "a & b > c", "o:user": {"id": "1", "text": "Kim"},
        "item": [{"sku": "a", "tag": ["x", "\"y\""]}, {"sku": "b"}], "empty": "", "sql": "a < <b> &amp;AB!",
        "p": {"text": ["one", "two"], "br": ""}, "pad": " x ",
    });
    assert_eq!(fields(order), json!([expected]));
    let laid_out = "<note level='warn'>\r\n  disk\r\n  full\r\n</note>\r\n";
    assert_eq!(fields(laid_out), json!([{"xmlElement": "note", "level": "warn", "text": "disk\r\n  full"}]));
}

#[test]
fn no_entity_of_a_dtd_is_expanded_or_fetched() {
    let sandbox = Sandbox::new();
    sandbox.write("private.txt", "private");
    let dtd = format!(
        "<!ENTITY a 'aaaa'><!ENTITY b '&a;&a;'><!ENTITY f SYSTEM 'file://{}'>",
        sandbox.path("private.txt").display()
    );
    let text = format!("<?xml version='1.0'?>\n<!DOCTYPE r [{dtd}]>\n<r><x>&b; &f; R&D</x></r>");
    assert_eq!(fields(text), json!([{"xmlElement": "r", "x": "&b; &f; R&D"}]));
}

#[test]
fn records_are_found_in_every_layout() {
    let (one, two) = ("<entry n='1'/>", "<entry>\n  <n>2</n>\n</entry>");
    let expected = json!([{"xmlElement": "entry", "n": "1"}, {"xmlElement": "entry", "n": "2"}]);
    for text in [
        format!("{one}\n{two}\n"),
        format!("\u{feff}{one}{two}"),
        format!("{one}  #015\n{two}\0"),
        format!("<?xml version='1.0'?>{one}\r\n\r\n<?xml version='1.0'?>{two}"),
        format!("<entries>{one}<!-- c -->{two}</entries>"),
        format!("<entries>{one}</entries>\n<entries/>\n<entries>{two}</entries>\n"),
        format!("<audit>\n{one}\n{two}\n</audit>\n"),
        format!(
            "<?xml version='1.0'?>\n<!DOCTYPE audit SYSTEM 'audit.dtd'>\n<audit version='2'>\n{one}\n{two}\n"
        ),
    ] {
        assert_eq!(fields(&text), expected, "{text}");
    }
    let export = format!("\u{feff}<?xml version='1.0' encoding='utf-16'?>\r\n<entries>{one}{two}</entries>");
    assert_eq!(fields(export.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), expected);
    assert_eq!(fields("<?xml version='1.0'?>\n<Events></Events>\n"), json!([]));

    let owned = fields(format!("<?xml version='1.0'?><audit host='a'>{one}{two}</audit>"));
    assert_eq!(owned, json!([{"xmlElement": "audit", "host": "a"}, expected[0], expected[1]]));
    let alert = fields("<?xml version='1.0'?><alert id='1'><ip v='1'/><ip v='2'/><level>5</level></alert>");
    assert_eq!(
        alert,
        json!([{"xmlElement": "alert", "id": "1", "ip": [{"v": "1"}, {"v": "2"}], "level": "5"}])
    );
    let order = fields("<order id='1'>\n <item n='1'/>\n <item n='2'/>\n</order>\n");
    assert_eq!(order, json!([{"xmlElement": "order", "id": "1", "item": [{"n": "1"}, {"n": "2"}]}]));
}

#[test]
fn text_that_only_starts_with_a_bracket_stays_text() {
    for line in [
        "<html><body><p>Bad gateway</p></body></html>",
        "<b>Warning</b>: no such file",
        "<a href=\"/x\">here</a>",
        "<main> started",
        "<user id='1'> logged in",
        "<user id='1'>kim</user> logged in",
        "<<< done",
        "<!> careful",
    ] {
        let found = preview("auto", format!("{line}\n{line}\n{{\"n\":\n1}}\n"));
        let seen: Vec<_> =
            found.iter().map(|event| (event["datatype"].as_str(), event["_raw"].as_str())).collect();
        assert_eq!((&seen[..2], seen.len()), (&[(Some("Uncategorized"), Some(line)); 2][..], 3));
    }
    let mixed = preview("auto", "<e n='1'/>\n<13>Jan  4 12:00:00 h a: hi\n{\"n\":2}\nplain\n<e n='3'/>\n");
    let datatypes: Vec<_> = mixed.iter().map(|event| &event["datatype"]).collect();
    assert_eq!(datatypes, ["xml", "syslog", "json", "Uncategorized", "xml"]);
}

#[test]
fn a_broken_record_is_a_dead_letter_and_costs_only_itself() {
    let deep = format!("<e>{}{}</e>", "<d>".repeat(200), "</d>".repeat(200));
    let broken = [
        ("<e k='v'><n>1</n><m>cut", "XML is cut off, at byte 24 of the record"),
        ("<e k='v'><n>1</n><m k='cu", "XML is cut off, at byte 26 of the record"),
        ("<e><n>1</m></e>", "does not match the open element, at byte 8 of the record"),
        ("<e><n>1 < 2</n></e>", "starts no valid tag, at byte 9 of the record"),
        ("<e><n k=v>1</n></e>", "an attribute that is not"),
        ("<other k='v'><n><![CDATA[cut", "XML is cut off"),
        (&deep, "XML is nested deeper than 128 levels"),
    ];
    let body: String = broken.iter().map(|(record, _)| format!("<e><n>0</n></e>\n{record}\n")).collect();
    let body = body + "<e><n>0</n></e>\n";
    for (parser, text, first_line) in [
        ("auto", body.clone(), 2),
        ("xml", body.clone(), 2),
        ("auto", format!("<events>\n{body}</events>"), 3),
        ("auto", format!("{{\"n\":0}}{}", &body["<e><n>0</n></e>".len()..]), 2),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in.log", &text);
        sandbox.run(&["run", "in.log", "--out", "out", "--schema", "n:long", "--parser", parser]).exits(3);
        assert_eq!(sandbox.rows("events"), vec![json!({"n": 0}); broken.len() + 1], "{text}");
        let letters = sandbox.dead_letters();
        assert_eq!(letters.len(), broken.len());
        for (index, (letter, (record, reason))) in letters.iter().zip(broken).enumerate() {
            assert_eq!(
                (&letter["record"], &letter["line"]),
                (&json!(record), &json!(first_line + 2 * index))
            );
            assert!(letter["reason"].as_str().unwrap().contains(reason), "{letter}");
        }
    }
}

#[test]
fn a_document_of_any_size_is_streamed_and_resumed() {
    let (sandbox, all) = (Sandbox::new(), events(0..80_000));
    let text = format!("<?xml version='1.0'?>\r\n<Events>{}</Events>", all.concat());
    assert!(text.len() > 17 << 20);
    let run = || sandbox.run(&[&["run", "in.xml"], &RAW[..4]].concat());
    sandbox.write("in.xml", &text[..text.find("'n'>9000<").unwrap() - "<Data Name=".len()]);
    run();
    sandbox.write("in.xml", &text);
    run().exits(0);
    let whole: Vec<_> = lines(&sandbox).into_iter().filter(|line| line.ends_with("</Event>")).collect();
    assert!(whole == all, "{} events", whole.len());
}

#[test]
fn a_record_past_the_size_limit_costs_only_itself() {
    let sandbox = Sandbox::new();
    let long = event(1).replace("a\r\n", &"some text\n".repeat(1_800_000));
    sandbox.write("in.xml", format!("<Events>{}{long}{}</Events>", event(0), event(2)));
    sandbox.run(&["run", "in.xml", "--out", "out", "--schema", "n:long"]).exits(3).says("longer than 16 MB");
    assert_eq!(
        (sandbox.rows("events"), sandbox.dead_letters().len()),
        (vec![json!({"n": 0}), json!({"n": 2})], 1)
    );
}

#[test]
fn broken_markup_in_bulk_takes_linear_time() {
    for line in [
        "<e@ k='v'><x>\n",
        "<e@ k='v'><![CDATA[\n",
        "<e@>\n",
        "<e@ k='v'><x></y></z>\n",
        "<e k='v'><a@/><!--\n",
        "<e@><a k='v'/>",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in.xml", (0..40_000).map(|n| line.replace('@', &n.to_string())).collect::<String>());
        sandbox.run(&["run", "in.xml", "--out", "out", "--schema", "n:long", "--parser", "xml"]).exits(3);
    }
}

#[test]
fn a_followed_document_goes_on_after_a_restart() {
    let (sandbox, all) = (Sandbox::new(), events(0..4));
    let text = format!("<Events>\n{}\n", all.join("\n"));
    for (len, count) in [(text.find("'n'>2<").unwrap(), 2), (text.len(), 4)] {
        let mut file =
            std::fs::File::options().create(true).append(true).open(sandbox.path("in.xml")).unwrap();
        file.write_all(&text.as_bytes()[file.metadata().unwrap().len() as usize..len]).unwrap();
        let running = sandbox.start(&[&["run", "--follow", "in.xml"], &RAW[..]].concat());
        await_lines(&sandbox, &all[..count]);
        running.signal("TERM").exits(0);
    }
}

#[test]
fn events_come_whole_from_each_kind_of_source() {
    let all = events(0..2);
    let document = format!("<Events>{}</Events>", all.concat());
    let sandbox = Sandbox::new();
    let mut running = sandbox.start(&[&["run", "-"], &RAW[..]].concat());
    running.feed(all.join("\n") + "\n");
    await_lines(&sandbox, &all);
    running.finish().exits(0);

    let hec =
        |events: &[String]| events.iter().map(|text| json!({"event": text}).to_string()).collect::<String>();
    for (kind, path, body) in [
        ("http", "/", document.clone()),
        ("splunk_hec", "/services/collector", hec(&all)),
        ("splunk_hec", "/services/collector", hec(std::slice::from_ref(&document))),
        ("splunk_hec", "/services/collector/raw", all.join("\n")),
        ("tcp", "", all.join("\r\n")),
        ("tcp", "", document.clone()),
    ] {
        let sandbox = Sandbox::new();
        let (running, address) = listen_with(&sandbox, kind, "", &[&["run"], &RAW[..]].concat());
        let mut stream = connect(&address);
        match kind {
            "tcp" => body.as_bytes().chunks(50).for_each(|piece| stream.write_all(piece).unwrap()),
            _ => assert_eq!(post(&address, path, &[], body).status, 200),
        }
        await_lines(&sandbox, &all);
        drop(stream);
        running.signal("TERM").exits(0);
        assert_eq!(lines(&sandbox).len(), 2);
    }
}

#[test]
fn xml_is_read_behind_a_syslog_header_and_in_a_field() {
    let line = "<14>1 2026-12-14T10:00:00Z relay app - - - <login host='pc' user='kim'/>";
    let found = &fields(line)[0];
    assert_eq!([&found["syslogHost"], &found["host"], &found["user"]], ["relay", "pc", "kim"]);

    let sandbox = Sandbox::new();
    sandbox.write("in.log", json!({"body": "<r a=\"1\"><b><c>x &amp; y</c></b></r>"}).to_string());
    let functions =
        json!([{"parser": {"type": "xml", "source_field": "body"}}, {"eval": {"add": {"c": "b.c"}}}]);
    sandbox.write("a.yml", json!({"pipelines": [{"name": "p", "functions": functions}]}).to_string());
    let found =
        &sandbox.run(&["preview", "in.log", "-c", "a.yml", "--pipeline", "p"]).exits(0).json_lines()[0];
    assert_eq!([&found["a"], &found["c"]], ["1", "x & y"]);
}
