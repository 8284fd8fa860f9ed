//! Events of several lines.

use super::*;
use crate::flow::Joining;

fn events(start: &str, (max_lines, max_bytes): (usize, usize), text: &str, step: usize) -> Vec<String> {
    let (start, written, timeout) = (regex::Regex::new(start).unwrap(), String::new(), Default::default());
    let joining = Some(Arc::new(Joining { start, written, max_lines, max_bytes, timeout }));
    let rules = Arc::new(SourceRules { parser: parser("none"), joining, ..SourceRules::default() });
    let (mut reader, mut event, mut events) = (Reader::default(), Event::default(), Vec::new());
    for chunk in framed(&rules, text.as_bytes(), step) {
        let mut records = Records::new(&chunk, 0);
        while records.read(&mut reader, &mut event).is_some() {
            let raw = &chunk.text[event.raw.start as usize..event.raw.end as usize];
            events.push(String::from_utf8(raw.to_vec()).unwrap());
        }
    }
    events
}

#[test]
fn an_event_runs_to_the_next_start_or_to_a_limit() {
    let text = "x\ny\nS1\r\n\r\n a\r\n\r\nS2\nS3\nbb\nc\nd";
    assert_eq!(events("^S", (9, 99), text, 99), ["x\ny", "S1\r\n\r\n a", "S2", "S3\nbb\nc\nd"]);
    assert_eq!(events("^S", (3, 99), text, 99)[3..], ["S3\nbb\nc", "d"]);
    assert_eq!(events("^S", (9, 5), "S3\nbb\nc\nlonger\nd", 99), ["S3\nbb", "c", "longer", "d"]);
}

#[test]
fn events_are_the_same_wherever_their_stream_is_cut() {
    let mut random = fastrand::Rng::with_seed(3);
    let pieces = ["S", "S!", "!", "a", " ", "\n", "\n", "\r\n", "long line"];
    for _ in 0..2000 {
        let text: String =
            ["\n"].into_iter().chain((0..30).map(|_| random.choice(pieces).unwrap())).collect();
        let (start, limits) =
            (random.choice(["^S", "!$"]).unwrap(), (random.usize(1..6), random.usize(1..40)));
        let whole = events(start, limits, &text, usize::MAX);
        assert_eq!(
            events(start, limits, &text, random.usize(1..9)),
            whole,
            "{text:?} by {start}, {limits:?}"
        );
        let printing = |text: &str| text.split_whitespace().collect::<String>();
        assert_eq!(printing(&whole.concat()), printing(&text));
    }
}
