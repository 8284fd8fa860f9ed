//! Windows events, in XML and in Snare's format.

use serde_json::json;

use super::{NAMESPACE, fields, fields_of, preview};
use crate::harness::Sandbox;

const SNARE: &str = include_str!("snare.log");

fn event(rest: &str) -> String {
    format!("<Event {NAMESPACE}><System><EventID>1</EventID><Version>5</Version></System>{rest}</Event>")
}

#[test]
fn an_inferred_table_has_the_id_the_computer_the_time_and_each_data() {
    let sandbox = Sandbox::new();
    sandbox.write("in.xml", include_str!("windows-event.xml"));
    sandbox.run(&["run", "in.xml", "--endpoint", "local"]).exits(0);
    let expected = json!({
        "Provider": "Microsoft-Windows-Security-Auditing", "ProviderGuid": "{54849625-5478-4994-a5ba-3e3b0328c30d}",
        "EventID": 4625, "TimeCreated": "2026-12-14T10:40:00.1234560Z", "SystemProcessId": 700, "SystemThreadId": 812,
        "Channel": "Security", "Computer": "pc-1.example.org", "TargetUserName": "kim", "IpAddress": "192.0.2.4",
    });
    let rows = sandbox.query("events");
    assert_eq!((rows.len(), &rows[1]["EventID"]), (2, &json!(4624)));
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| assert_eq!(&rows[0][name], value, "{name}"));
}

#[test]
fn every_part_of_an_event_has_a_field() {
    for (rest, more) in [
        (
            "<EventData><Data Name='Version'>1.10</Data><Data Name='Cmd'>a &gt;\u{1}&#x2;\r\n b </Data>\
             <Data Name='Cmd'>c</Data><Data Name='None'/></EventData>",
            json!({"Version#2": "1.10", "Cmd": "a >\u{1}\u{2}\r\n b ", "Cmd#2": "c", "None": ""}),
        ),
        (
            "<EventData Name='Start'><Data>a</Data><Data/><Data>7</Data><Binary>00FF</Binary></EventData>",
            json!({"EventDataName": "Start", "param1": "a", "param2": "", "param3": "7", "Binary": "00FF"}),
        ),
        (
            "<UserData><Cleared xmlns='urn:x'><User>kim</User><Disk n='1'/></Cleared></UserData>",
            json!({"UserDataName": "Cleared", "User": "kim", "Disk": {"n": "1"}}),
        ),
        (
            "<EventData/><RenderingInfo Culture='en-US'><Message>Hi\nthere</Message><Level>Error</Level><Task/>\
             <Keywords><Keyword>Classic</Keyword></Keywords></RenderingInfo>",
            json!({"Culture": "en-US", "Message": "Hi\nthere", "EventLevelName": "Error", "KeywordNames": ["Classic"]}),
        ),
    ] {
        let mut expected = json!({"EventID": "1", "Version": "5"});
        expected.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        assert_eq!(fields(event(rest)), json!([expected]));
    }
}

#[test]
fn the_time_is_time_created_in_utc_whatever_the_data_says() {
    let sandbox = Sandbox::new();
    let system = "<EventID Qualifiers='16384'>1</EventID><TimeCreated SystemTime='2026-12-14 10:40:00.5'/>";
    let data = "<Data Name='UtcTime'>2026-12-13 00:00:00.000</Data>";
    sandbox.write(
        "in.xml",
        format!("<Event>\n <System>{system}</System>\n <EventData>{data}</EventData>\n</Event>"),
    );
    let found = &sandbox.run(&["preview", "in.xml", "--timezone", "Asia/Tokyo"]).exits(0).json_lines()[0];
    assert_eq!(
        [&found["_time"], &found["EventID"], &found["Qualifiers"]],
        [&json!(1797244800.5), &json!("1"), &json!("16384")]
    );
}

#[test]
fn snares_format_is_a_windows_event_with_any_header_or_none() {
    let bare = &SNARE[SNARE.find("MSWin").unwrap()..];
    let expected = json!({
        "Criticality": "1", "Channel": "Security", "SnareCounter": "77", "TimeCreated": "Mon Jan 04 12:00:00 2027",
        "EventID": "4625", "Provider": "Microsoft-Windows-Security-Auditing", "UserName": "N/A", "SidType": "N/A",
        "EventLevelName": "Failure Audit", "Computer": "dc1.example.com", "TaskName": "Logon",
        "Message": bare.split('\t').nth(13), "EventLogCounter": "12",
    });
    assert_eq!(fields_of(preview("auto", bare).remove(0)), expected);
    for line in [
        SNARE.to_owned(),
        SNARE.replace('\t', "#011"),
        SNARE.replace("dc1 MS", "dc1\tMS"),
        format!("dc1\t{bare}"),
        format!("<14>dc1 {bare}"),
        format!("<14>1 - dc1 - - - - {bare}"),
    ] {
        let found = preview("auto", line.repeat(3));
        assert_eq!(
            (found.len(), &found[0]["host"], &found[0]["_time"]),
            (3, &json!("dc1"), &json!(1799064000)),
            "{line}"
        );
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| assert_eq!(&found[0][name], value, "{line}"));
    }
    assert_eq!(preview("auto", "<14>Jan  4 12:00:00 h MSWinEventLog is stopped")[0]["datatype"], "syslog");
}
