//! With reports turned down, sent to the status queues, or of blobs that a tag kept out.

use super::*;
use crate::kusto::IngestionProperties;

fn ticket(level: ReportLevel) -> Ticket {
    Ticket { level, table: None, ..row() }
}

fn with(ingestion: IngestionProperties) -> Settings {
    Settings { ingestion, ..SETTINGS.clone() }
}

#[test]
fn without_reports_a_blob_is_let_go_only_once_it_is_surely_queued() {
    let ticket = ticket(ReportLevel::None);
    let start = |stage| Rules::start(&BLOB, stage, &SETTINGS).1;
    assert_eq!(start(Stage::Posting(sent(ticket.clone(), 0))), resend(Stage::Sealed));
    assert_eq!(start(Stage::Queued(sent(ticket.clone(), 0))).action, Action::Finish(Outcome::Unreported));

    let (mut rules, _) = Rules::start(&BLOB, Stage::Sealed, &SETTINGS);
    rules.advance(Event::Prepared(ticket), at(0));
    let step = rules.advance(Event::InDoubt(outage()), at(0));
    assert!(step.action == Action::Prepare && !step.wait.is_zero(), "{step:?}");
}

#[test]
fn silence_about_failures_ends_in_unreported_unless_the_post_was_in_doubt() {
    let ticket = ticket(ReportLevel::FailuresOnly);
    for (stage, last) in [
        (Stage::Queued(sent(ticket.clone(), 0)), Action::Finish(Outcome::Unreported).into()),
        (Stage::Posting(sent(ticket.clone(), 0)), resend(Stage::Posting(sent(ticket.clone(), 0)))),
    ] {
        let (mut rules, _) = Rules::start(&BLOB, stage, &SETTINGS);
        let mut read = |as_of| rules.advance(polled(Status::Unreported { as_of }), at(9000));
        for too_early in [None, Some(at(-1)), Some(at(299))] {
            let step = read(too_early);
            assert!(step.action == poll(ticket.clone()) && !step.wait.is_zero(), "{step:?}");
        }
        assert_eq!(read(Some(at(300))), last);
    }
}

#[test]
fn a_verdict_from_a_queue_is_recorded_and_outlasts_its_message() {
    let stage = Stage::Queued(sent(ticket(ReportLevel::default()), 0));
    let step = Rules::start(&BLOB, stage, &SETTINGS).0.advance(polled(Status::Succeeded), at(1));
    let (_, restarted) = Rules::start(&BLOB, step.record.unwrap(), &SETTINGS);
    assert_eq!(restarted, Action::Finish(Outcome::Confirmed).into());
}

#[test]
fn a_skip_is_a_delivery_only_if_the_tag_is_the_blobs_own() {
    let once = with(IngestionProperties { exactly_once: true, ..Default::default() });
    let unless = with(IngestionProperties { ingest_if_not_exists: vec!["x".into()], ..Default::default() });
    let refusal = Outcome::Refused { reason: "why".into(), partly_delivered: false };
    for (settings, status, outcome) in [
        (&once, Status::TagExists, Outcome::Confirmed),
        (&once, Status::Skipped("why".into()), Outcome::Confirmed),
        (&unless, Status::TagExists, Outcome::Skipped),
        (&SETTINGS, Status::Skipped("why".into()), refusal),
    ] {
        let (mut rules, _) = Rules::start(&BLOB, Stage::Queued(sent(row(), 0)), settings);
        assert_eq!(rules.advance(polled(status), at(1)).action, Action::Finish(outcome));
    }
}
