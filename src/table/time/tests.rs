use jiff::tz::{Offset, TimeZone};

use super::*;

fn shown(ticks: Option<i64>, write: fn(i64, &mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    ticks.into_iter().for_each(|ticks| write(ticks, &mut out));
    String::from_utf8(out).unwrap()
}

fn datetime(text: &str, zone: Option<TimeZone>) -> String {
    shown(DatetimeReader::new(zone).read(text.as_bytes()), write_datetime)
}

#[test]
fn every_spelling_of_one_time_reads_alike() {
    for text in [
        "2024-05-01T10:00:00Z",
        "2024-05-01 10:00:00",
        "2024-05-01T12:30:00+02:30",
        "2024-05-01T05:00:00.000-0500",
        "2024-05-01T12:00+02",
        "2024-05-01 12:00:00 +0200",
        "2024-05-01 10:00:00 UTC",
        "20240501T100000Z",
        "20240501100000",
        "2024/05/01 10:00:00",
        "[01/May/2024:03:00:00 -0700]",
        "Wed, 01 May 2024 10:00:00 GMT",
        "1 May 2024 06:00:00 -0400",
        "May 01 2024 10:00:00",
        "Wed May  1 10:00:00 2024",
        "Wed May 1 12:00:00 CEST 2024",
        "Wed May 01 2024 12:00:00 GMT+0200 (Central European Summer Time)",
        "Wednesday, 01-May-24 10:00:00 GMT",
        "May 1st, 2024 at 6:00 am EDT",
        "1May2024 10:00:00",
        "2024-May-01 10:00:00",
        "2024:05:01-10:00:00",
        "2024-05-01 12:00:00 +0200 CEST",
        "2024-05-01 12:00:00 Europe/Paris",
        "2024-05-01T12:00:00[Europe/Paris]",
        "2024-05-01 15:30:00 UTC+5:30",
        "2024-05-01 12:00:00 AM -10",
        "202405011000",
        "20240501100000000",
        "20240501100000.0Z",
        "240501 100000",
        "133590312000000000",
        "638501544000000000",
        "1714557600",
        "1.7145576e9",
        "1714557600000",
        "1714557600000000",
        "1714557600000000000",
    ] {
        assert_eq!(datetime(text, None), "2024-05-01T10:00:00.0000000Z", "{text}");
    }
}

#[test]
fn seven_digits_of_a_second_are_kept() {
    for text in ["2024-05-01T10:00:00.123456789Z", "1714557600.1234567", "1714557600123456789"] {
        assert_eq!(datetime(text, None), "2024-05-01T10:00:00.1234567Z", "{text}");
    }
}

#[test]
fn the_whole_range_of_the_service_is_kept() {
    for text in
        ["0001-01-01T00:00:00.0000000Z", "1969-12-31T23:59:59.9999999Z", "9999-12-31T23:59:59.9999999Z"]
    {
        assert_eq!(datetime(text, None), text);
    }
}

#[test]
fn impossible_and_ambiguous_times_are_refused() {
    for text in [
        "2023-02-29T00:00:00Z",
        "2024-05-01T25:00:00Z",
        "0000-01-01T00:00:00Z",
        "01/02/2024",
        "46082.4",
        "10.1.1",
        "14/12/24 10:00:00",
        "2024-01-01T10:00:00+25:00",
        "1e30",
        "x",
    ] {
        assert_eq!(datetime(text, None), "", "{text}");
    }
}

#[test]
fn only_a_time_without_a_zone_takes_the_default() {
    let zone = || Some(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
    assert_eq!(datetime("2024-05-01 12:00:00", zone()), "2024-05-01T10:00:00.0000000Z");
    assert_eq!(datetime("01/Jan/2024:11:00:00", zone()), "2024-01-01T10:00:00.0000000Z");
    assert_eq!(datetime("2024-05-01T12:00:00Z", zone()), "2024-05-01T12:00:00.0000000Z");
}

#[test]
fn timespans_read_and_write_in_the_service_form() {
    for (text, expected) in [
        ("-1.02:03:04.5", "-1.02:03:04.5000000"),
        ("36:00:00", "1.12:00:00"),
        ("250ms", "00:00:00.2500000"),
        ("1.5h", "01:30:00"),
        ("00:61:00", ""),
        ("15", ""),
    ] {
        assert_eq!(shown(read_timespan(text.as_bytes()), write_timespan), expected, "{text}");
    }
}

#[test]
fn no_shortcut_changes_a_time() {
    const SPELLINGS: [&str; 17] = [
        "01/Mar/2026:10:0#:## +0100",
        "[01/Mar/2026:10:00:##.### -0#00]",
        "Mar  1 10:0#:##",
        "Mar  1 10:00:##.### 202#",
        "2026/03/01 10:00:##.#",
        "2026-03-01T10:00:##.######Z",
        "2026-03-01T10:00:##.###+0#:00",
        "2026-03-01T10:00:##+01:00:##",
        "2026-03-01 10:00:##,### UTC",
        "2026-03-01 10:00:##:###",
        "03/14/2026 9:00:## PM",
        "2026-03-01-10.00.##.######",
        "Sun, 01 Mar 2026 10:00:## GMT",
        "1#########",
        "1#########.#########",
        "1############",
        "1##################",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let arrival = Arrival { received: 17_800_000_000_000_000, written_by: None };
    let new_reader = || DatetimeReader::for_source(Some(TimeZone::fixed(Offset::constant(3))), None, arrival);
    let mut reader = new_reader();
    for spelling in SPELLINGS {
        let mut read = 0;
        for _ in 0..300 {
            let text: String =
                spelling.chars().map(|c| if c == '#' { random.char('0'..='5') } else { c }).collect();
            assert_eq!(
                reader.read(text.as_bytes()),
                new_reader().work_out(text.as_bytes()).map(|time| time.ticks),
                "{text}"
            );
            read += usize::from(reader.read(text.as_bytes()).is_some());
        }
        assert_eq!(read, 300, "{spelling}");
    }
}
