use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::*;
use crate::config::Span;
use crate::delivery::{Report, TableUpkeep, Trouble, TroubleKind};
use crate::kusto::fake::{Answer, Call, Fake, SECRET};

/// A blob, a cluster, and hooks that take notes and never sleep.
struct Scene {
    fake: Fake,
    target: ClusterTarget,
    blob: SealedBlob,
    _folder: TempDir,
    slot: Arc<Semaphore>,
    /// Each with the number of posts made by then.
    stages: RefCell<Vec<(Stage, usize)>>,
    reports: RefCell<Vec<Report>>,
}

#[async_trait(?Send)]
impl Hooks for Scene {
    async fn slot(&self) -> Option<OwnedSemaphorePermit> {
        Some(self.slot.clone().try_acquire_owned().expect("asked for a second slot"))
    }

    async fn record(&self, stage: Stage) {
        let is_about_to_post = self.fake.calls().last() == Some(&Call::InsertRow);
        assert_eq!(self.slot.available_permits() == 0, is_about_to_post, "{stage:?}");
        self.stages.borrow_mut().push((stage, self.count(Call::Post)));
    }

    fn report(&self, report: Report) {
        assert!(self.reports.borrow().len() < 50, "stuck at {report:?}");
        let is_recorded_as_unsent = matches!(self.stages.borrow().last(), Some((Stage::Sealed, _)));
        assert!(report != Report::PossibleDuplicate || !is_recorded_as_unsent, "a crash could hide this");
        self.reports.borrow_mut().push(report);
    }

    async fn wait(&self, _: Duration) {
        assert_eq!(self.slot.available_permits(), 1, "waited while holding a slot");
    }
}

impl Scene {
    async fn new() -> Self {
        let (fake, folder) = (Fake::start().await, tempfile::tempdir().unwrap());
        let blob = SealedBlob::example(folder.path().join("blob"));
        std::fs::write(&blob.path, "rows").unwrap();
        let target = cluster(&fake, Duration::MAX);
        let (slot, (stages, reports)) = (Arc::new(Semaphore::new(1)), Default::default());
        Self { fake, target, blob, _folder: folder, slot, stages, reports }
    }

    async fn deliver(&self) -> Outcome {
        self.target.deliver(&self.blob, Stage::Sealed, self).await
    }

    fn count(&self, call: Call) -> usize {
        self.fake.requests(call).len()
    }

    fn troubles(&self, kind: TroubleKind) -> Vec<String> {
        let message = |report: &Report| match report {
            Report::Trouble(trouble) if trouble.kind == kind => Some(trouble.message.clone()),
            _ => None,
        };
        self.reports.borrow().iter().filter_map(message).collect()
    }
}

fn cluster(fake: &Fake, resend_after: Duration) -> ClusterTarget {
    let ingestion = IngestionConfig { resend_after: Some(Span(resend_after)), ..IngestionConfig::default() };
    ClusterTarget::new(fake.client(), &Properties::default(), &ingestion)
}

fn pending() -> Answer {
    Answer::Reply(200, json!({"Status": "Pending"}))
}

fn failed(code: &str) -> Answer {
    Answer::Reply(
        200,
        json!({"Status": "Failed", "FailureStatus": "Permanent", "ErrorCode": code, "Details": "why"}),
    )
}

#[tokio::test]
async fn a_blob_is_recorded_on_both_sides_of_its_post_and_the_next_asks_nothing_again() {
    let scene = Scene::new().await;
    for _ in 0..2 {
        assert_eq!(scene.deliver().await, Outcome::Confirmed);
    }
    let each_blob = [Call::Upload, Call::InsertRow, Call::Post, Call::ReadRow];
    let once = [Call::Schema, Call::Resources, Call::IdentityToken];
    assert_eq!(scene.fake.calls(), [&once[..], &each_blob, &each_blob].concat());
    let stages = scene.stages.take();
    assert!(matches!(stages[..2], [(Stage::Posting { .. }, 0), (Stage::Queued { .. }, 1)]), "{stages:?}");
    assert!(!format!("{stages:?}").contains(SECRET));
}

#[tokio::test]
async fn a_lost_reply_to_the_post_sends_nothing_twice_even_across_a_restart() {
    let scene = Scene::new().await;
    scene.fake.script(Call::Post, [Answer::HangUp]);
    scene.fake.script(Call::ReadRow, [pending(), Answer::status(404), Answer::status(503), pending()]);
    assert_eq!(scene.deliver().await, Outcome::Confirmed);
    assert_eq!((scene.count(Call::Post), scene.count(Call::ReadRow)), (1, 5));

    let restarted = Scene::new().await;
    let (stage, _) = scene.stages.take().pop().unwrap();
    assert_eq!(restarted.target.deliver(&scene.blob, stage, &restarted).await, Outcome::Confirmed);
    // It lists another status table, so the row is read where it was written.
    assert_eq!(restarted.fake.calls(), [Call::Resources, Call::IdentityToken]);
    assert_eq!(scene.count(Call::ReadRow), 6);
}

#[tokio::test]
async fn a_blob_in_doubt_for_too_long_is_resent_under_a_new_row() {
    let mut scene = Scene::new().await;
    scene.target = cluster(&scene.fake, Duration::ZERO);
    scene.fake.script(Call::Post, [Answer::HangUp]);
    scene.fake.script(Call::ReadRow, [pending(), pending()]);
    assert_eq!(scene.deliver().await, Outcome::Confirmed);

    assert_eq!(scene.reports.take()[1..], [Report::PossibleDuplicate, Report::Posted]);
    let [first, second] = [0, 1].map(|index| scene.fake.requests(Call::Post)[index].queue_message());
    assert_eq!(first["Id"], second["Id"]);
    assert_ne!(first["IngestionStatusInTable"], second["IngestionStatusInTable"]);
}

#[tokio::test]
async fn busy_queues_cost_no_second_upload() {
    let scene = Scene::new().await;
    scene.fake.script(Call::Post, vec![Answer::status(503); 4]);
    assert_eq!(scene.deliver().await, Outcome::Confirmed);
    assert_eq!((scene.count(Call::Upload), scene.count(Call::Post)), (1, 5));
    assert_eq!(scene.troubles(TroubleKind::Transient).len(), 2);
}

#[tokio::test]
async fn a_permanent_failure_is_refused_with_the_services_reason() {
    let scene = Scene::new().await;
    scene.fake.script(Call::ReadRow, [pending(), failed("BadRequest_InvalidBlob")]);
    let reason = "BadRequest_InvalidBlob: why".to_owned();
    assert_eq!(scene.deliver().await, Outcome::Refused { reason, partly_delivered: false });
    assert_eq!(scene.count(Call::Post), 1);
}

#[tokio::test]
async fn a_blob_that_the_service_could_not_fetch_goes_again_with_new_resources() {
    let scene = Scene::new().await;
    scene.fake.script(Call::ReadRow, [failed("Download_Forbidden")]);
    assert_eq!(scene.deliver().await, Outcome::Confirmed);
    assert_eq!([Call::Resources, Call::Upload, Call::Post].map(|call| scene.count(call)), [2; 3]);
}

#[tokio::test]
async fn a_missing_role_holds_the_blob_until_it_is_granted() {
    let scene = Scene::new().await;
    scene.fake.script(Call::Resources, [Answer::denial()]);
    assert_eq!(scene.deliver().await, Outcome::Confirmed);
    let held = scene.troubles(TroubleKind::Held);
    assert!(held[0].ends_with(".add database ['logs'] ingestors ('aadapp=1;2')"), "{held:?}");
}

#[tokio::test]
async fn a_missing_column_stops_the_upload_until_it_is_added() {
    let scene = Scene::new().await;
    scene.fake.script(Call::Schema, [Answer::schema("web events", &[("a", "long")])]);
    let (tables, client) = (TableCache::default(), scene.fake.client());
    for _ in 0..2 {
        let trouble = Trouble::from(tables.ensure(&client, &scene.blob).await.unwrap_err());
        assert!(trouble.kind == TroubleKind::Held && trouble.message.contains("no column b"), "{trouble:?}");
    }
    tokio::time::sleep(upkeep::READING_LIFE).await;
    tables.ensure(&client, &scene.blob).await.unwrap();
}

#[tokio::test]
async fn a_role_that_cannot_read_schemas_goes_ahead_and_asks_once() {
    let scene = Scene::new().await;
    scene.fake.script(Call::Schema, [Answer::denial()]);
    for _ in 0..2 {
        assert_eq!(scene.deliver().await, Outcome::Confirmed);
    }
    assert_eq!((scene.count(Call::Schema), scene.reports.take()), (1, vec![Report::Posted; 2]));
}

#[tokio::test]
async fn a_table_is_created_once_a_schema_and_again_if_it_was_dropped() {
    let mut scene = Scene::new().await;
    scene.blob.upkeep = TableUpkeep::Create;
    for (schema, commands) in [("a:long", 1), ("a:long", 1), ("a:long,b:string", 2), ("a:long", 2)] {
        scene.blob.schema = Some(Arc::new(schema.parse().unwrap()));
        assert_eq!((scene.deliver().await, scene.count(Call::Execute)), (Outcome::Confirmed, commands));
    }
    scene.fake.script(Call::ReadRow, [failed("BadRequest_TableNotExist")]);
    assert_eq!(scene.deliver().await, Outcome::Confirmed);
    let command = &scene.fake.requests(Call::Execute)[2].json()["csl"];
    assert_eq!(command, ".create-merge table ['web events'] (['a']:long)");
}

#[tokio::test]
async fn a_role_that_cannot_create_tables_is_held_only_if_it_needs_to() {
    for (schema, holds) in [(Answer::Usual, 0), (Answer::schema("other", &[("a", "long")]), 1)] {
        let mut scene = Scene::new().await;
        scene.blob.upkeep = TableUpkeep::Create;
        scene.fake.script(Call::Execute, [Answer::denial()]);
        scene.fake.script(Call::Schema, [schema]);
        assert_eq!(scene.deliver().await, Outcome::Confirmed);
        assert_eq!(scene.troubles(TroubleKind::Held).len(), holds);
    }
}

#[tokio::test]
async fn columns_are_added_only_to_a_table_that_exists() {
    for (table, is_ready) in [("web events", true), ("other", false)] {
        let mut scene = Scene::new().await;
        scene.blob.upkeep = TableUpkeep::AddColumns;
        scene.fake.script(Call::Schema, [Answer::schema(table, &[("a", "long")])]);
        let outcome = TableCache::default().ensure(&scene.fake.client(), &scene.blob).await;
        assert_eq!((outcome.is_ok(), scene.count(Call::Execute)), (is_ready, usize::from(is_ready)));
    }
}

#[tokio::test]
async fn a_table_is_left_alone_if_unchecked_or_if_the_columns_are_not_its_own() {
    let mut scene = Scene::new().await;
    scene.blob.upkeep = TableUpkeep::Unchecked;
    assert_eq!(scene.deliver().await, Outcome::Confirmed);
    (scene.blob.upkeep, scene.blob.schema) = (TableUpkeep::Create, None);
    assert_eq!(scene.deliver().await, Outcome::Confirmed);
    assert_eq!((scene.count(Call::Schema), scene.count(Call::Execute)), (0, 0));
}

#[tokio::test]
async fn a_widened_table_is_not_ready_for_streaming_until_every_node_has_cleared_its_cache() {
    let mut scene = Scene::new().await;
    scene.blob.upkeep = TableUpkeep::Create;
    scene.fake.script(
        Call::Execute,
        [Answer::Usual, Answer::table(&["Status"], json!([["Succeeded"], ["Failed"]]))],
    );
    let (tables, client) = (TableCache::new(true), scene.fake.client());
    for is_ready in [false, true] {
        assert_eq!(tables.ensure(&client, &scene.blob).await.is_ok(), is_ready);
    }
    let command = &scene.fake.requests(Call::Execute)[3].json()["csl"];
    assert_eq!(command, ".clear table ['web events'] cache streamingingestion schema");
}
