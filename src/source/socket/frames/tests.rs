use super::*;

/// The records of a stream that comes in reads of one size. An oversized one is `!` and its first five bytes.
fn records(wire: Wire, stream: &[u8], read_bytes: usize) -> Vec<String> {
    let (mut deframer, mut rest, mut found) =
        (Deframer::new(wire, &SourceRules::default()), Vec::new(), Vec::new());
    for read in stream.chunks(read_bytes).chain([&[][..]]) {
        rest.extend_from_slice(read);
        let mut text = &rest[..];
        while let Some(frame) = deframer.next(&mut text, read.is_empty()) {
            match frame {
                Frame::Message(message) => found.push(String::from_utf8_lossy(message).into_owned()),
                Frame::Lines(lines) => {
                    found.extend(String::from_utf8_lossy(lines).lines().map(str::to_owned))
                }
                Frame::Oversized(start) => found.push(format!("!{}", String::from_utf8_lossy(&start[..5]))),
            }
        }
        assert!(text.len() <= MAX_REST_BYTES);
        rest = text.to_vec();
    }
    assert!(rest.is_empty());
    found.retain(|record| !record.is_empty());
    found
}

#[test]
fn syslog_frames_are_the_same_wherever_reads_end() {
    for (stream, expected) in [
        ("<1>a\n<2>b\0<3>c", &["<1>a", "<2>b", "<3>c"][..]),
        ("4 <1>a5 <2>é6 <3>c\nd<4>e\n", &["<1>a", "<2>é", "<3>c\nd", "<4>e"]),
        ("4 <1>a\n5 <2>b\n6 <3>c\r\0", &["<1>a", "<2>b", "<3>c"]),
        ("2019-02-19 a\n12 apples\n3 <b>\n", &["2019-02-19 a", "12 apples", "3 <b>"]),
        ("04 <1>a\n2 <13>b\n9 <1234>c\n", &["04 <1>a", "2 <13>b", "9 <1234>c"]),
        ("1700000000 <13>a\n<1>b\n", &["1700000000 <13>a", "<1>b"]),
        ("50 <13>cut short", &["<13>cut short"]),
    ] {
        for read_bytes in 1..=stream.len() {
            assert_eq!(records(Wire::Syslog, stream.as_bytes(), read_bytes), expected, "{read_bytes}");
        }
    }
}

#[test]
fn other_frames_amid_long_runs_of_lines_keep_their_bounds() {
    let (mut random, mut stream, mut expected) = (fastrand::Rng::with_seed(1), String::new(), Vec::new());
    for _ in 0..2000 {
        let message = format!("<13>{}", "x".repeat(random.usize(..200)));
        let (frame, message) = match random.u8(..30) {
            0 => (format!("{message}\0"), message),
            1 => (format!("{message}\r\n"), message + "\r"),
            2 => (format!("{} {message}\n<1>", message.len() + 4), message + "\n<1>"),
            _ => (format!("{message}\n"), message),
        };
        stream += &frame;
        expected.push(message);
    }
    for read_bytes in [100, 1000, 100_000] {
        assert!(records(Wire::Syslog, stream.as_bytes(), read_bytes) == expected, "{read_bytes}");
    }
}

#[test]
fn plain_lines_have_no_counts() {
    for read_bytes in 1..20 {
        assert_eq!(records(Wire::Lines, b"4 <1>ab\0c\nd\ne", read_bytes), ["4 <1>ab\0c", "d", "e"]);
    }
}

#[test]
fn a_frame_past_the_limit_costs_only_itself() {
    let frame = |len: usize| format!("<13>{}", "x".repeat(len - 4));
    let (longest, longer) = (frame(FRAME_BYTES), frame(FRAME_BYTES + 1));
    let lines = format!("{longest}\n{longer}\n<1>a\n{}\n<2>b", frame(3 * FRAME_BYTES));
    let counted = format!(
        "{} {longest}{} {longer}<1>a\n2000004 <13>{}<2>b",
        longest.len(),
        longer.len(),
        "x\n".repeat(1_000_000)
    );
    for (wire, stream) in [(Wire::Lines, &lines), (Wire::Syslog, &lines), (Wire::Syslog, &counted)] {
        for read_bytes in [50_001, 128 << 10] {
            let found = records(wire, stream.as_bytes(), read_bytes);
            assert!(found[0] == longest);
            assert_eq!(found[1..], ["!<13>x", "<1>a", "!<13>x", "<2>b"]);
        }
    }
}
