//! The time, host and tag of syslog headers that bend the standard.

use std::net::UdpSocket;

use serde_json::{Value, json};

use super::{fixture, on_the_14th, preview, rows, times};
use crate::harness::Sandbox;
use crate::listeners::listen_with;

const PARTS: [&str; 2] = ["--schema", "host:string,appname:string,message:string,_raw:string"];

fn hosts_and_tags(text: &str) -> Vec<String> {
    let part = |part: &Value| part.as_str().unwrap_or("-").to_owned();
    rows(&preview(text, &PARTS)).iter().map(|row| part(&row["host"]) + " " + &part(&row["appname"])).collect()
}

#[test]
fn a_zone_or_a_half_of_the_day_is_no_host() {
    let log = fixture("zone-word-becomes-host.log");
    assert_eq!(
        times(&log, &[]),
        on_the_14th("10:10:10 10:10:12 03:10:14 22:10:17 08:10:19 10:10:22 10:10:23")
    );
    assert_eq!(
        hosts_and_tags(&log),
        ["fw1 app", "sw1 -", "sw1 -", "fw1 app", "fw1 app", "fw1 app", "fw1 app"]
    );
    assert_eq!(times(&log, &["--timezone", "America/Denver"])[2], "2026-12-14T10:10:14");
    preview(&log, &[]).says("no one zone goes by `PSTDST`");

    let others = "<13>Dec 14 10:00:00 XYZT fw1 app: m\n<13>Dec 14 10:00:00 PRINT app: m\n<13>Dec 14 10:00:00 pm app: m";
    assert_eq!(hosts_and_tags(others), ["fw1 app", "PRINT app", "pm app"]);
}

#[test]
fn an_ipv6_host_is_no_year() {
    let log = fixture("ipv6-host.log");
    assert_eq!(times(&log, &[]), on_the_14th("10:10:27 10:10:27"));
    assert_eq!(hosts_and_tags(&log), ["2001:db8::1 app", "2003:e1:5f00::7 sshd"]);
}

#[test]
fn vendors_headers_give_their_time_host_and_tag() {
    let log = fixture("vendor-headers.log");
    let expected = "sw-lab1 -,xr-edge1 ifmgr,- -,fw-edge1 -,Branch_MX flows,Branch_MX ip_flow_start,\
        cp-gw1 CheckPoint,lb-a1 tmm2,lb-a1 ASM,- Hostd,gw kernel";
    assert_eq!(hosts_and_tags(&log).join(","), expected);
    let timed: Vec<_> = log.lines().filter(|line| !line.contains("fw-edge1")).collect();
    let clocks = "08:15:06 08:15:09 08:20:05 08:40:00 08:40:01 08:45:01 08:50:00 08:50:02 08:55:01 10:05:02";
    assert_eq!(times(&timed.join("\n"), &[]), on_the_14th(clocks));
    assert_eq!(rows(&preview(&log, &PARTS))[0]["message"], "%SYS-5-RELOAD: Reload requested by ops");
}

#[test]
fn a_datagram_that_names_no_host_gets_its_senders_address() {
    let sandbox = Sandbox::new();
    let flags = ["run", "--out", "out", "--schema", "host:string,message:string"];
    let (running, address) = listen_with(&sandbox, "syslog", "protocol: udp", &flags);
    let message = "%ASA-6-302014: Teardown TCP connection 771";
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(format!("<166>{message}").as_bytes(), address).unwrap();
    running.signal("TERM").exits(0);
    assert_eq!(sandbox.rows("events"), [json!({"host": "127.0.0.1", "message": message})]);
}
