//! Backlogs, verdicts that never come, and blobs with more than one message out.

use super::*;
use crate::delivery::rules::verdicts::SLOWEST_POLL;

const WEEK: i64 = 7 * 86_400;

fn second() -> Ticket {
    Ticket { key: Uuid::from_u128(2), ..row() }
}

/// The first post is in doubt, and the second was answered. As a restart finds them.
fn posted_twice() -> Rules<'static> {
    let mut rules = in_doubt();
    rules.advance(polled(Status::Pending), at(600));
    rules.advance(Event::Prepared(second()), at(600));
    let stored = serde_json::to_string(&rules.advance(Event::Posted, at(600)).record).unwrap();
    let (rules, step) = Rules::start(&BLOB, serde_json::from_str(&stored).unwrap(), &SETTINGS);
    assert_eq!(step.action, Action::Poll(vec![row(), second()]));
    rules
}

fn is_unconfirmed(step: &Step) -> bool {
    matches!(step.action, Action::Finish(Outcome::Unconfirmed { .. }))
}

#[test]
fn an_answered_post_is_waited_for_with_ever_fewer_warnings_until_it_is_unconfirmed() {
    for status in [Status::Pending, Status::Missing, Status::Duplicate] {
        let (mut rules, mut warnings) = (queued(&BLOB), Vec::new());
        for second in (0..WEEK).step_by(600) {
            let step = rules.advance(polled(status.clone()), at(second));
            assert_eq!((step.record, step.action), (None, poll(row())));
            assert!(second < 3600 || step.wait == SLOWEST_POLL);
            warnings.extend(step.reports);
        }
        let doublings = (0..10).map(|times| Report::Overdue(Duration::from_secs(600 << times)));
        assert_eq!(warnings, Vec::from_iter(doublings));
        assert!(is_unconfirmed(&rules.advance(polled(status), at(WEEK))));
    }
}

#[test]
fn a_row_that_can_no_longer_be_read_leaves_the_blob_unconfirmed_even_if_its_post_was_in_doubt() {
    for mut rules in [queued(&BLOB), in_doubt()] {
        assert!(is_unconfirmed(&rules.advance(polled(Status::Expired), at(700))));
    }
    assert!(is_unconfirmed(&in_doubt().advance(Event::Failed(outage()), at(WEEK))));
}

#[test]
fn the_success_of_any_attempt_confirms() {
    for other in [Status::Pending, Status::Expired, failed(FailureCause::Rejected)] {
        for statuses in [vec![Status::Succeeded, other.clone()], vec![other.clone(), Status::Succeeded]] {
            let step = posted_twice().advance(Event::Polled(statuses), at(700));
            assert_eq!(step.action, Action::Finish(Outcome::Confirmed));
        }
    }
}

#[test]
fn a_failed_attempt_is_dropped_and_the_other_still_watched() {
    let failure = failed(FailureCause::Transient);
    let step = posted_twice().advance(Event::Polled(vec![failure.clone(), Status::Pending]), at(700));
    assert_eq!((step.record, step.action), (Some(Stage::Queued(sent(second(), 600))), poll(second())));
    let step = posted_twice().advance(Event::Polled(vec![Status::Pending, failure]), at(700));
    assert_eq!((step.record, step.action), (Some(Stage::Posting(sent(row(), 0))), Action::Prepare));
}

#[test]
fn already_in_this_batch_leaves_the_verdict_to_the_other_attempt() {
    let mut rules = posted_twice();
    let step = rules.advance(Event::Polled(vec![Status::Pending, Status::Duplicate]), at(700));
    assert_eq!((step.record, step.action), (Some(Stage::Queued(sent(row(), 0))), poll(row())));
    assert_eq!(rules.advance(polled(Status::Pending), at(9000)).action, poll(row()));

    let statuses = vec![failed(FailureCause::Transient), Status::Duplicate];
    let step = posted_twice().advance(Event::Polled(statuses), at(700));
    assert_eq!((step.record, step.action), (Some(Stage::Sealed), Action::Prepare));
}

#[test]
fn a_duplicate_is_no_proof_of_a_later_post_once_an_earlier_one_has_failed() {
    let third = Ticket { key: Uuid::from_u128(3), ..row() };
    let attempt = |ticket| Attempt { ticket, at: at(600), is_presumed: false };
    let stage =
        Stage::Queued(Attempts { latest: attempt(third), earlier: vec![attempt(row()), attempt(second())] });
    let (mut rules, _) = Rules::start(&BLOB, stage, &SETTINGS);
    rules.advance(Event::Polled(vec![Status::Pending, Status::Pending, Status::Duplicate]), at(601));
    let failed = Status::Failed(Failure { cause: FailureCause::Rejected, reason: "no".into() });
    rules.advance(Event::Polled(vec![failed, Status::Pending]), at(602));
    assert_eq!(rules.advance(polled(Status::Pending), at(1200)).action, Action::Prepare);
}
