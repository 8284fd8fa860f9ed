use std::sync::LazyLock;

use uuid::Uuid;

use super::*;
use crate::config::{IngestionConfig, Properties, ReportLevel, Retry};
use crate::delivery::TroubleKind;
use crate::delivery::backoff::{HOLD_WAITS, POLL_WAITS, RETRY_WAITS};
use crate::kusto::{Status, StorageUrl, Ticket};

mod attempts;
mod reports;
mod streaming;

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    resend_after: Duration::from_secs(600),
    failure_wait: Duration::from_secs(300),
    ..Settings::new(&Properties::default(), &IngestionConfig::default(), false)
});
static BLOB: LazyLock<SealedBlob> = LazyLock::new(|| SealedBlob::example("blob".into()));

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn row() -> Ticket {
    Ticket {
        table: StorageUrl::parse("https://storage.invalid/status?sig=a"),
        partition: None,
        level: ReportLevel::default(),
        key: Uuid::from_u128(1),
    }
}

fn outage() -> Trouble {
    Trouble { kind: TroubleKind::Transient, cause: "network", message: "down".into(), retry_after: None }
}

fn failed(cause: FailureCause) -> Status {
    Status::Failed(Failure { cause, reason: "why".into() })
}

fn failure(cause: FailureCause) -> Event {
    polled(failed(cause))
}

fn polled(status: Status) -> Event {
    Event::Polled(vec![status])
}

fn poll(ticket: Ticket) -> Action {
    Action::Poll(vec![ticket])
}

fn sent(ticket: Ticket, second: i64) -> Attempts {
    Attempts { latest: Attempt { ticket, at: at(second), is_presumed: false }, earlier: Vec::new() }
}

fn posting() -> Rules<'static> {
    let (mut rules, _) = Rules::start(&BLOB, Stage::Sealed, &SETTINGS);
    rules.advance(Event::Prepared(row()), at(0));
    rules
}

fn queued(blob: &SealedBlob) -> Rules<'_> {
    Rules::start(blob, Stage::Queued(sent(row(), 0)), &SETTINGS).0
}

fn in_doubt() -> Rules<'static> {
    Rules::start(&BLOB, Stage::Posting(sent(row(), 0)), &SETTINGS).0
}

fn resend(stage: Stage) -> Step {
    Step { record: Some(stage), reports: vec![Report::PossibleDuplicate], ..Action::Prepare.into() }
}

#[test]
fn posting_is_recorded_before_the_post_and_only_the_row_confirms() {
    let (mut rules, first) = Rules::start(&BLOB, Stage::Sealed, &SETTINGS);
    assert_eq!(first, Action::Prepare.into());
    assert_eq!(
        rules.advance(Event::Prepared(row()), at(1)),
        Step { record: Some(Stage::Posting(sent(row(), 1))), ..Action::Post(row()).into() }
    );
    assert_eq!(
        rules.advance(Event::Posted, at(2)),
        Step {
            record: Some(Stage::Queued(sent(row(), 2))),
            reports: vec![Report::Posted],
            ..poll(row()).into()
        }
    );
    let last = rules.advance(polled(Status::Succeeded), at(3));
    assert_eq!(last, Action::Finish(Outcome::Confirmed).into());
}

#[test]
fn a_post_that_surely_failed_is_sent_again_soon() {
    let step = posting().advance(Event::Failed(outage()), at(1));
    assert_eq!((step.record, step.action), (Some(Stage::Sealed), Action::Prepare));
    assert!(step.wait <= *RETRY_WAITS.start());
}

#[test]
fn a_post_in_doubt_is_polled_until_resend_after_has_passed() {
    for status in [Status::Pending, Status::Missing] {
        let mut rules = posting();
        let step = rules.advance(Event::InDoubt(outage()), at(30));
        assert_eq!((step.record, step.action), (None, poll(row())));
        let step = rules.advance(polled(status.clone()), at(629));
        assert_eq!((step.reports, step.action), (vec![Report::Waiting], poll(row())));
        assert_eq!(rules.advance(polled(status), at(630)), resend(Stage::Posting(sent(row(), 30))));
    }
}

#[test]
fn a_restart_polls_first_and_keeps_the_old_deadline() {
    let stored = serde_json::to_string(&Stage::Posting(sent(row(), 0))).unwrap();
    let (mut rules, first) = Rules::start(&BLOB, serde_json::from_str(&stored).unwrap(), &SETTINGS);
    assert_eq!(first, poll(row()).into());
    assert_eq!(rules.advance(polled(Status::Pending), at(600)), resend(Stage::Posting(sent(row(), 0))));
}

#[test]
fn a_row_that_cannot_be_read_is_never_a_reason_to_resend() {
    let step = queued(&BLOB).advance(Event::Failed(outage()), at(500_000));
    assert_eq!((step.record, step.action), (None, poll(row())));
}

#[test]
fn a_clock_set_back_does_not_stretch_the_wait() {
    let mut rules = in_doubt();
    assert_eq!(rules.advance(polled(Status::Pending), at(-9000)).action, poll(row()));
    assert_eq!(rules.advance(polled(Status::Pending), at(-8400)), resend(Stage::Posting(sent(row(), -9000))));
}

#[test]
fn polls_slow_down_but_never_sleep_past_the_deadline() {
    let mut rules = in_doubt();
    let mut wait_at = |second| rules.advance(polled(Status::Pending), at(second)).wait;
    assert!(wait_at(0) <= *POLL_WAITS.start());
    let slowest = (0..100).map(|_| wait_at(1)).max().unwrap();
    assert!((*POLL_WAITS.end() / 2..=*POLL_WAITS.end()).contains(&slowest));
    assert_eq!(wait_at(599), Duration::from_secs(1));
}

#[test]
fn an_outage_is_retried_for_ever_with_bounded_waits() {
    let (mut rules, _) = Rules::start(&BLOB, Stage::Sealed, &SETTINGS);
    for _ in 0..1000 {
        let step = rules.advance(Event::Failed(outage()), at(0));
        assert!(step.action == Action::Prepare && !step.wait.is_zero() && step.wait <= *RETRY_WAITS.end());
    }
    let throttled = Trouble { retry_after: Some(Duration::MAX), ..outage() };
    assert_eq!(rules.advance(Event::Failed(throttled), at(0)).wait, Retry::LONGEST_WAIT);
}

#[test]
fn rejected_and_partly_stored_blobs_are_never_sent_again() {
    for (cause, partly_delivered) in [(FailureCause::Rejected, false), (FailureCause::PartlyStored, true)] {
        let refusal = Outcome::Refused { reason: "why".into(), partly_delivered };
        assert_eq!(queued(&BLOB).advance(failure(cause), at(1)), Action::Finish(refusal).into());
    }
}

#[test]
fn other_failures_are_sent_again_and_slowly_if_someone_must_act() {
    let creator = SealedBlob { upkeep: TableUpkeep::Create, ..BLOB.clone() };
    for (blob, cause, kind, ending) in [
        (&*BLOB, FailureCause::Transient, TroubleKind::Transient, "why"),
        (&BLOB, FailureCause::StaleResources, TroubleKind::Transient, "why"),
        (&creator, FailureCause::MissingTable, TroubleKind::Transient, "why"),
        (&BLOB, FailureCause::MissingTable, TroubleKind::Held, "(['a']:long, ['b']:string)"),
        (&BLOB, FailureCause::AccessDenied, TroubleKind::Held, "ingestors ('aadapp=CLIENT_ID;TENANT_ID')"),
        (&BLOB, FailureCause::Target, TroubleKind::Held, "why"),
    ] {
        let (mut rules, _) = Rules::start(blob, Stage::Sealed, &SETTINGS);
        rules.advance(Event::Prepared(row()), at(0));
        rules.advance(Event::Posted, at(0));
        let step = rules.advance(failure(cause), at(1));
        assert_eq!((step.record, step.action), (Some(Stage::Sealed), Action::Prepare));
        assert_eq!(step.wait >= *HOLD_WAITS.start() / 2, kind == TroubleKind::Held, "{cause:?}");
        let [Report::Trouble(trouble)] = &step.reports[..] else { panic!("{cause:?} was not reported") };
        assert!(trouble.kind == kind && trouble.message.ends_with(ending), "{trouble:?}");
    }
}

#[test]
fn a_failure_from_before_a_restart_holds_nothing_until_it_happens_again() {
    let step = queued(&BLOB).advance(failure(FailureCause::Target), at(1));
    assert!(matches!(&step.reports[..], [Report::Trouble(Trouble { kind: TroubleKind::Transient, .. })]));
}
