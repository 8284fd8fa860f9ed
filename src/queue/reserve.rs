//! Disk space that is held back for the day when the disk is full. The backlog can only shrink if the manifest can grow,
//! and the journal only if blobs can be written.
//!
//! It is one file with no content. A write that finds no space cuts a little off it and tries again. When there is
//! nothing left for that kind of write, it waits until someone makes room.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fs4::FileExt;

use crate::files;

const NAME: &str = "reserve";
/// For the manifest's entries. Each blob that is delivered frees more than it adds to them.
const ENTRY_BYTES: u64 = 256 << 10;
/// For the requests that are under way when the disk fills, so that they get an answer.
const INPUT_BYTES: u64 = 1 << 20;
/// Another program may take whatever is freed, so that is little more than a write needs.
const SLACK_BYTES: u64 = 16 << 10;
const RETRY_TIME: Duration = Duration::from_millis(100);

/// How much of the reserve a write may use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    /// Its own small part. It has not been acknowledged, so it can wait.
    NewInput,
    /// All but what the manifest needs.
    Rows,
    Manifest,
}

impl Claim {
    pub fn of(file_name: &str) -> Self {
        match file_name.split_once('/') {
            Some((super::journal::FOLDER, _)) => Self::NewInput,
            Some(_) => Self::Rows,
            None => Self::Manifest,
        }
    }
}

pub(super) struct Reserve {
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The file's size, once that has been looked at.
    held: Option<u64>,
    /// The size that it is to have, and the manifest's part of that.
    wanted: u64,
    for_manifest: u64,
    patience: Duration,
    waiting_writes: usize,
}

impl Reserve {
    pub fn new(folder: &Path) -> Self {
        let state = State { for_manifest: ENTRY_BYTES, ..State::default() };
        Self { folder: folder.to_owned(), state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a panic ends the process")
    }

    fn held(&self, state: &mut State) -> u64 {
        *state.held.get_or_insert_with(|| self.folder.join(NAME).metadata().map_or(0, |file| file.len()))
    }

    fn resize(&self, state: &mut State, bytes: u64) -> io::Result<()> {
        let (held, file) = (self.held(state), files::private().create(true).open(self.folder.join(NAME))?);
        state.held = None;
        if bytes > held { FileExt::allocate(&file, bytes) } else { file.set_len(bytes) }
    }

    pub fn set_patience(&self, patience: Duration) {
        self.state().patience = patience;
    }

    /// None while a write waits, as the disk may have room that a quota forbids.
    pub fn free_bytes(&self) -> io::Result<u64> {
        if self.state().waiting_writes > 0 { Ok(0) } else { fs4::available_space(&self.folder) }
    }

    /// It grows and shrinks in large steps, so that most calls do nothing.
    pub fn keep(&self, unsealed_bytes: u64, manifest_bytes: u64) {
        let state = &mut *self.state();
        state.for_manifest = ENTRY_BYTES + manifest_bytes;
        state.wanted = state.for_manifest + unsealed_bytes + INPUT_BYTES;
        let (held, ample) = (self.held(state), state.wanted + state.wanted / 4);
        let bytes = match held {
            _ if held > 2 * ample => ample,
            _ if held >= state.wanted || state.waiting_writes > 0 => return,
            // What was freed for a write is not taken straight back.
            _ => ample.min(held + fs4::available_space(&self.folder).unwrap_or(0) / 2),
        };
        if bytes.abs_diff(held) > 4 * SLACK_BYTES
            && let Err(error) = self.resize(state, bytes)
        {
            tracing::debug!("no disk space is held in reserve: {error}");
        }
    }

    /// Runs `write`, which needs about `bytes`, until it fails for another reason than space or has waited too long.
    pub fn with_space<T>(
        &self,
        claim: Claim,
        bytes: u64,
        mut write: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        let is_full = |error: &io::Error| {
            matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        };
        let mut waiting_since = None;
        let result = loop {
            let result = write();
            if !result.as_ref().is_err_and(is_full) {
                break result;
            }
            if self.release(claim, bytes + SLACK_BYTES) {
                continue;
            }
            let since = *waiting_since.get_or_insert_with(|| {
                self.state().waiting_writes += 1;
                Instant::now()
            });
            if since.elapsed() >= self.state().patience {
                break result;
            }
            std::thread::sleep(RETRY_TIME);
        };
        if waiting_since.is_some() {
            self.state().waiting_writes -= 1;
        }
        result
    }

    /// Returns whether it has freed anything.
    fn release(&self, claim: Claim, bytes: u64) -> bool {
        let state = &mut *self.state();
        let floor = match claim {
            Claim::NewInput => state.wanted.saturating_sub(INPUT_BYTES).max(state.for_manifest),
            Claim::Rows => state.for_manifest / 2,
            Claim::Manifest => 0,
        };
        let held = self.held(state);
        held > floor && self.resize(state, held.saturating_sub(bytes).max(floor)).is_ok()
    }
}
