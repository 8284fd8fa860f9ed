use super::*;
use crate::config::{Mode, Span};
use crate::delivery::Fallback;
use crate::delivery::rules::streaming::THROTTLED_RETRIES;
use crate::kusto::{StreamCause, StreamFailure};

const CHECKED: Event = Event::Checked { table_throttled_at: None };

static JSON: LazyLock<SealedBlob> =
    LazyLock::new(|| SealedBlob { format: "multijson".into(), ..BLOB.clone() });

fn settings(falls_back: bool, retry: Retry) -> Settings {
    let (retry, fallback_to_queued) = (Some(retry), Some(falls_back));
    let config = IngestionConfig { retry, fallback_to_queued, ..Default::default() };
    Settings::new(&Properties { mode: Mode::Streaming, ..Default::default() }, &config, false)
}

fn refusal(cause: StreamCause, status: u16) -> StreamFailure {
    StreamFailure { cause, reason: "why".into(), status: Some(status), retry_after: None, is_in_doubt: false }
}

fn cut_off() -> StreamFailure {
    StreamFailure {
        status: None,
        is_in_doubt: true,
        ..refusal(StreamCause::Other(FailureCause::Transient), 0)
    }
}

fn attempt(rules: &mut Rules, failure: StreamFailure) -> Step {
    assert_eq!(rules.advance(CHECKED, at(1)), Step::from(Action::Stream).recording(Stage::Streaming));
    rules.advance(Event::Streamed(Err(failure)), at(1))
}

fn first_attempt(settings: &Settings, failure: StreamFailure) -> Step {
    attempt(&mut Rules::start(&JSON, Stage::Sealed, settings).0, failure)
}

#[test]
fn throttling_is_retried_with_growing_waits_and_then_queued() {
    let settings = settings(true, Retry::default());
    let (mut rules, _) = Rules::start(&JSON, Stage::Sealed, &settings);
    for retry in 0..THROTTLED_RETRIES {
        let step = attempt(&mut rules, refusal(StreamCause::Throttled, 429));
        let full = Duration::from_secs(1 << retry);
        assert!(step.action == Action::Check && (full * 3 / 4..=full).contains(&step.wait), "{step:?}");
    }
    let step = attempt(&mut rules, refusal(StreamCause::Throttled, 429));
    assert_eq!((step.record, step.action), (Some(Stage::Sealed), Action::Prepare));
    assert_eq!(step.reports, [Report::Fallback(Fallback::Throttled)]);
}

#[test]
fn without_fallback_throttling_is_retried_for_ever_within_the_limit() {
    let settings = settings(false, Retry { multiplier: 20.0, limit: Span::seconds(30), ..Retry::default() });
    let (mut rules, _) = Rules::start(&JSON, Stage::Sealed, &settings);
    let waits = (0..1000).map(|_| attempt(&mut rules, refusal(StreamCause::Throttled, 429)).wait);
    assert!((29..=30).contains(&waits.max().unwrap().as_secs()));
}

#[test]
fn retry_after_takes_the_place_of_the_backoff_up_to_three_minutes() {
    for (honor_retry_after, asked, seconds) in [(true, 7, 7), (true, 999, 180), (false, 7, 0)] {
        let retry_after = Some(Duration::from_secs(asked));
        let failure = StreamFailure { retry_after, ..refusal(StreamCause::Throttled, 429) };
        let step = first_attempt(&settings(true, Retry { honor_retry_after, ..Retry::default() }), failure);
        assert_eq!(step.wait.as_secs(), seconds);
    }
}

#[test]
fn what_is_large_or_old_or_just_throttled_is_queued_untried() {
    let large = SealedBlob { raw_bytes: 5_000_000, ..JSON.clone() };
    for (blob, throttled_at, now, fallback) in [
        (&large, None, 1, Some(Fallback::TooLarge)),
        (&JSON, None, 60, None),
        (&JSON, None, 61, Some(Fallback::Backlog)),
        (&JSON, Some(0), 9, Some(Fallback::TableThrottled)),
        (&JSON, Some(0), 10, None),
    ] {
        let first_step = |falls_back| {
            let event = Event::Checked { table_throttled_at: throttled_at.map(at) };
            Rules::start(blob, Stage::Sealed, &settings(falls_back, Retry::default()))
                .0
                .advance(event, at(now))
        };
        assert_eq!(first_step(true).reports, Vec::from_iter(fallback.map(Report::Fallback)));
        assert_ne!(first_step(false).action, Action::Prepare);
    }
}

#[test]
fn parquet_that_a_queued_run_left_is_queued() {
    assert_eq!(
        Rules::start(&BLOB, Stage::Sealed, &settings(false, Retry::default())).1.action,
        Action::Prepare
    );
}

#[test]
fn a_refusal_is_final_unless_its_status_is_listed() {
    let failure = || refusal(StreamCause::Other(FailureCause::Rejected), 400);
    let step = first_attempt(&settings(true, Retry::default()), failure());
    assert_eq!(
        step.action,
        Action::Finish(Outcome::Refused { reason: "why".into(), partly_delivered: false })
    );
    let step =
        first_attempt(&settings(true, Retry { status_codes: vec![400], ..Retry::default() }), failure());
    assert_eq!(step.action, Action::Check);
}

#[test]
fn a_request_that_is_cut_off_counts_once_as_a_possible_duplicate() {
    let settings = settings(true, Retry::default());
    let (mut rules, _) = Rules::start(&JSON, Stage::Sealed, &settings);
    let counts =
        [(); 2].map(|()| attempt(&mut rules, cut_off()).reports.contains(&Report::PossibleDuplicate));
    assert_eq!(counts, [true, false]);
    let (_, restarted) = Rules::start(&JSON, Stage::Streaming, &settings);
    assert_eq!(restarted, Step { action: Action::Check, ..resend(Stage::Sealed) });
}

#[test]
fn without_retries_of_timeouts_it_becomes_a_dead_letter_instead() {
    let settings = settings(true, Retry { timeouts: false, ..Retry::default() });
    for step in [first_attempt(&settings, cut_off()), Rules::start(&JSON, Stage::Streaming, &settings).1] {
        assert!(matches!(step.action, Action::Finish(Outcome::Unconfirmed { .. })));
    }
}
