//! The data folder: what damage to it costs, what it may hold, and that an old one still opens.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use adxflow::queue::{Folder, State};
use serde_json::json;

use crate::faults::{Call, Fault, scene};
use crate::harness::{Finished, Sandbox, eventually, numbered, numbers, post};

/// The events of each request, and so of each journal frame. The first two fill a blob each.
const REQUESTS: [Range<u64>; 5] = [0..10, 10..20, 20..22, 22..24, 24..26];

#[derive(Clone, Copy, Debug)]
enum Harm {
    CutAt(usize),
    FlipAt(usize),
}

impl Harm {
    fn apply(self, path: &Path) {
        let mut bytes = fs::read(path).unwrap();
        match self {
            Self::CutAt(offset) => bytes.truncate(offset),
            Self::FlipAt(offset) => bytes[offset] ^= 0x04,
        }
        fs::write(path, bytes).unwrap();
    }

    fn spares(self, record: &Range<usize>) -> bool {
        match self {
            Self::CutAt(offset) => record.end <= offset,
            Self::FlipAt(offset) => !record.contains(&offset),
        }
    }
}

/// The records of a log file, by their lengths alone. The first is its heading.
fn records(path: &Path) -> Vec<Range<usize>> {
    let bytes = fs::read(path).unwrap();
    let at = |start: usize| {
        let length = bytes.get(start + 4..start + 8)?.try_into().unwrap();
        Some(start..start + 12 + u32::from_le_bytes(length) as usize)
    };
    std::iter::successors(at(0), |record| at(record.end)).collect()
}

/// Both kinds, in each record: by turns in its length, its middle and its last byte.
fn harms<'a>(records: impl IntoIterator<Item = &'a Range<usize>>) -> Vec<Harm> {
    let in_record = |(index, record): (usize, &Range<usize>)| {
        let offsets = [record.start + 5, record.start.midpoint(record.end), record.end - 1];
        [Harm::CutAt(offsets[index % 3]), Harm::FlipAt(offsets[(index + 1) % 3])]
    };
    records.into_iter().enumerate().flat_map(in_record).collect()
}

/// What a killed collector left of [`REQUESTS`], each of which had one bad line.
struct Wreck {
    sandbox: Sandbox,
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Wreck {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let running =
            sandbox.start(&["run", "--listen", "127.0.0.1:0", "--out", "out", "--batch-size", "10"]);
        let address = running.address();
        sandbox.write("out/events", "a file in the way of the table's folder");
        for events in REQUESTS {
            assert_eq!(post(&address, "/", &[], numbered(events) + "{bad\n").status, 200);
        }
        eventually("two blobs wait", || sandbox.run(&["queue", "status"]).stdout.contains("20 to be sent"));
        running.signal("KILL");
        let files =
            sandbox.files("adxflow-data").into_iter().map(|path| (path.clone(), fs::read(path).unwrap()));
        Self { files: files.collect(), sandbox }
    }

    fn first_file(&self, folder: &str) -> PathBuf {
        self.sandbox.files(&format!("adxflow-data/{folder}")).remove(0)
    }

    /// Starts on the folder as it was left, but for the harm. Also returns the events that arrive.
    fn run_after(&self, harm: Harm, path: &Path) -> (Finished, Vec<u64>) {
        for folder in ["adxflow-data", "out"] {
            _ = fs::remove_dir_all(self.sandbox.path(folder));
        }
        self.files.iter().for_each(|(path, bytes)| self.sandbox.write(path.to_str().unwrap(), bytes));
        harm.apply(path);
        let finished = self.sandbox.run(&["run", "--out", "out"]);
        let mut found = numbers(&self.sandbox.rows("events"));
        found.sort_unstable();
        (finished, found)
    }

    /// Checks that the damage is reported, with the size of the copy that is kept, and only once.
    #[track_caller]
    fn has_set_aside(&self, finished: Finished, name: &str) {
        let kept = self.sandbox.files("adxflow-data/damaged");
        let kept = kept.iter().find(|path| path.to_str().unwrap().contains(name)).expect("a copy is kept");
        finished.exits(0).says(&format!("is damaged: {} bytes at offset", fs::metadata(kept).unwrap().len()));
        assert!(!self.sandbox.run(&["run", "--out", "out"]).exits(0).stderr.contains("damaged"));
    }
}

#[test]
fn damage_to_the_journal_costs_only_the_unsealed_frames_that_it_touches() {
    let wreck = Wreck::new();
    let path = wreck.first_file("journal");
    let records = records(&path);
    for harm in harms(&records) {
        let frames = REQUESTS.into_iter().zip(&records[1..]);
        let intact = frames.filter(|(events, record)| events.end <= 20 || harm.spares(record));
        let (finished, found) = wreck.run_after(harm, &path);
        assert_eq!(found, Vec::from_iter(intact.flat_map(|(events, _)| events)), "{harm:?}");
        wreck.has_set_aside(finished, "journal-");
    }
}

#[test]
fn damage_to_the_manifest_costs_nothing_that_the_journal_still_has() {
    let wreck = Wreck::new();
    let path = wreck.sandbox.path("adxflow-data/manifest.log");
    for harm in harms(records(&path).iter().step_by(3)) {
        let (finished, found) = wreck.run_after(harm, &path);
        assert_eq!((found, wreck.sandbox.dead_letters().len()), ((0..26).collect(), 5), "{harm:?}");
        wreck.has_set_aside(finished, "manifest.log@");
    }
    let (finished, _) = wreck.run_after(Harm::CutAt(0), &path);
    finished.exits(0).says("manifest.log is damaged: it is empty").says("it was moved to damaged/");
    assert_eq!(wreck.sandbox.files("adxflow-data/damaged").len(), 2);
}

#[test]
fn a_manifest_that_is_cut_between_records_leaves_its_sealed_blobs_aside() {
    let mut wreck = Wreck::new();
    wreck.files.push((wreck.sandbox.path("adxflow-data/blobs/open.partial"), b"PAR1".to_vec()));
    let path = wreck.sandbox.path("adxflow-data/manifest.log");
    let (finished, _) = wreck.run_after(Harm::CutAt(records(&path)[0].end), &path);
    finished.exits(0).says("the manifest does not list blobs/");
    assert_eq!(wreck.sandbox.files("adxflow-data/damaged").len(), 2);
    assert!(wreck.sandbox.files("adxflow-data/blobs").is_empty());
}

#[test]
fn a_flipped_byte_in_the_manifest_costs_no_blob() {
    let mut wreck = Wreck::new();
    wreck.files.retain(|(path, _)| !path.parent().unwrap().ends_with("journal"));
    let path = wreck.sandbox.path("adxflow-data/manifest.log");
    let bytes = fs::read(&path).unwrap();
    for offset in memchr::memmem::find_iter(&bytes, "\"sealed\"") {
        assert_eq!(wreck.run_after(Harm::FlipAt(offset), &path).1, Vec::from_iter(0..20));
    }
}

#[test]
fn a_damaged_blob_becomes_a_dead_letter_and_the_others_go() {
    let wreck = Wreck::new();
    let path = wreck.first_file("blobs");
    let len = fs::metadata(&path).unwrap().len() as usize;
    for harm in
        [0, len / 2, len - 1].into_iter().flat_map(|offset| [Harm::CutAt(offset), Harm::FlipAt(offset)])
    {
        let (finished, found) = wreck.run_after(harm, &path);
        finished.exits(3).says("a blob of 10 rows is now a dead letter: its file is damaged");
        assert_eq!(
            (found, wreck.sandbox.files("adxflow-data/blobs")),
            ((10..26).collect(), vec![path.clone()])
        );
    }
}

#[test]
fn damage_to_dead_letters_costs_only_the_records_that_it_touches() {
    let wreck = Wreck::new();
    let path = wreck.first_file("dead");
    let records = records(&path);
    for harm in harms(&records[..4]) {
        let (finished, found) = wreck.run_after(harm, &path);
        let intact = records[1..].iter().filter(|record| harm.spares(record)).count();
        assert_eq!((found, wreck.sandbox.dead_letters().len()), ((0..26).collect(), intact), "{harm:?}");
        wreck.has_set_aside(finished, "dead-letters-");
    }
}

#[test]
fn a_blob_that_is_damaged_after_its_post_is_not_uploaded_again() {
    let (cluster, sandbox) = scene();
    cluster.fail(Call::Post, 1, || Fault::HangUp);
    let running = sandbox.start(&cluster.run_args(&["in.json"]));
    eventually("it has posted", || !cluster.requests(Call::Post).is_empty());
    running.signal("KILL");
    Harm::FlipAt(20).apply(&sandbox.files("adxflow-data/blobs")[0]);
    cluster.load(&sandbox, &["resend_after=1s"]).exits(3).says("its file is damaged");
    assert_eq!(cluster.requests(Call::Upload).len(), 1);
}

#[test]
fn a_blob_whose_file_is_gone_is_refused_by_a_cluster_and_by_a_folder() {
    let (cluster, sandbox) = scene();
    cluster.fail(Call::Upload, usize::MAX, || Fault::status(503));
    // A file where its folder should be holds the table.
    sandbox.write("out/events", "");
    for args in [cluster.run_args(&["in.json", "--max-wait", "0"]), vec!["run", "in.json", "--out", "out"]] {
        sandbox.run(&args).exits(1);
        fs::remove_file(&sandbox.files("adxflow-data/blobs")[0]).unwrap();
        sandbox.run(&args).exits(3).says("is gone");
    }
}

#[test]
fn a_blob_that_cannot_be_deleted_is_not_sent_again() {
    let (cluster, sandbox) = scene();
    let (blobs, aside) = (sandbox.path("adxflow-data/blobs"), sandbox.path("aside"));
    let (swapped, blob) = mpsc::channel();
    // Not even root can delete a folder as if it were a file.
    cluster.fail(Call::Post, 1, move || {
        let path = fs::read_dir(&blobs).unwrap().next().unwrap().unwrap().path();
        fs::rename(&path, &aside).and_then(|()| fs::create_dir(&path)).unwrap();
        swapped.send(path).unwrap();
        Fault::Rewrite(Box::new(|body| body))
    });
    cluster.load(&sandbox, &[]).exits(0).says("3 rows delivered");

    let blob = blob.recv().unwrap();
    fs::remove_dir(&blob).and_then(|()| fs::rename(sandbox.path("aside"), &blob)).unwrap();
    cluster.load(&sandbox, &[]).exits(0);
    assert_eq!((cluster.requests(Call::Post).len(), cluster.numbers()), (1, vec![0, 1, 2]));
    assert!(!blob.exists());
}

#[test]
fn a_kill_between_a_post_and_its_record_repeats_no_row() {
    for is_resent in [false, true] {
        let (cluster, sandbox) = scene();
        let (queued, when_queued) = mpsc::channel();
        cluster.fail(Call::Post, 1, move || {
            let ((answer, when_answered), queued) = (mpsc::channel::<()>(), queued.clone());
            Fault::Rewrite(Box::new(move |body| {
                queued.send(answer).unwrap();
                _ = when_answered.recv();
                body
            }))
        });
        let tagged = format!("--set=targets.0.properties.exactly_once={is_resent}");
        let running = sandbox.start(&cluster.run_args(&["in.json", &tagged]));
        let withheld_answer = when_queued.recv().unwrap();
        running.signal("KILL");
        drop(withheld_answer);
        eventually("the cluster has the rows", || !cluster.numbers().is_empty());

        let mut is_silent = is_resent;
        cluster.inject(move |request| {
            is_silent &= request.call != Call::Post;
            (is_silent && request.call == Call::ReadRow)
                .then(|| Fault::json(200, json!({"Status": "Pending"})))
        });
        let properties = if is_resent { &["exactly_once=true", "resend_after=1s"][..] } else { &[] };
        cluster.load(&sandbox, properties).exits(0).says("3 rows delivered");
        let (posts, uploads) = (cluster.requests(Call::Post), cluster.requests(Call::Upload));
        assert_eq!((posts.len() > 1, cluster.numbers()), (is_resent, vec![0, 1, 2]));
        assert!(uploads.iter().all(|upload| upload.body == uploads[0].body));
        let tags = |index: usize| posts[index].message()["AdditionalProperties"]["tags"].to_string();
        assert_eq!((tags(0).contains("ingest-by:"), tags(0)), (is_resent, tags(posts.len() - 1)));
    }
}

#[cfg(unix)]
#[test]
fn files_are_private_and_hold_no_credential_and_only_the_signature_of_the_status_table() {
    use std::os::unix::fs::PermissionsExt;
    let (cluster, sandbox) = scene();
    // The last error is stored, and this one quotes the signed URL.
    cluster.inject(|request| {
        let message = format!("no access to {}", request.target);
        (request.call == Call::ReadRow).then(|| Fault::json(400, json!({"error": {"message": message}})))
    });
    let flags = ["--listen=127.0.0.1:0", "--listen-token=sender-secret", "--batch-size=2"];
    let token = "--set=targets.0.properties.token=cluster-secret";
    let running = sandbox.start(&cluster.run_args(&[&flags[..], &[token]].concat()));
    let body = numbered(0..3) + "{bad\n";
    assert_eq!(post(&running.address(), "/", &["Authorization: Bearer sender-secret"], body).status, 200);
    eventually("the error is stored", || sandbox.run(&["queue", "status"]).stdout.contains("last error"));
    running.signal("KILL");

    let signature = |call| cluster.requests(call)[0].target.split_once("sig=").unwrap().1.to_owned();
    let [container, queue, table] = [Call::Upload, Call::Post, Call::ReadRow].map(signature);
    for entry in walkdir::WalkDir::new(sandbox.path("adxflow-data")).into_iter().map(Result::unwrap) {
        let (path, mode) = (entry.path(), entry.metadata().unwrap().permissions().mode());
        assert_eq!(mode & 0o077, 0, "{} is open to others", path.display());
        let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let secrets = [&container, &queue, "-secret"];
        assert!(!secrets.iter().any(|secret| text.contains(secret)), "{}: {text}", path.display());
        assert_eq!(text.contains(&table), path.ends_with("manifest.log"), "{}", path.display());
    }
    assert!(!sandbox.run(&["queue", "status"]).stdout.contains(&table));
    assert!(!json!(sandbox.dead_letters()).to_string().contains("-secret"));
}

#[test]
fn a_data_folder_of_version_1_opens_whole_and_is_delivered() {
    let sandbox = Sandbox::with_data_folder("data-1");
    let status = sandbox.run(&["queue", "status"]).exits(0);
    status.says("2 in the journal, 3 to be sent, 3 sent and not confirmed").says("(waiting for a schema)");
    assert_eq!(numbers(&sandbox.query("events")), [0, 1, 2]);

    let finished = sandbox.run(&["run"]).exits(0);
    assert!(!finished.stderr.contains("damaged") && !finished.stderr.contains("repeat"), "{finished:?}");
    let mut found = numbers(&[sandbox.query("events"), sandbox.query("later")].concat());
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(0..10));
    let letters = sandbox.dead_letters();
    assert_eq!(Vec::from_iter(letters.iter().map(|letter| &letter["delivered"])), [false, true]);
    let files = State::read(&Folder::to_read(&sandbox.path("adxflow-data"))).unwrap().files;
    let files = files.iter().map(|(file, progress)| (&file.path[..], progress.is_complete()));
    assert_eq!(Vec::from_iter(files), [("/logs/app.ndjson", true)]);
}
