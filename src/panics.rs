//! What a panic does. Inside [`contain`] it fails only that piece of work. Anywhere else it ends the process, and
//! the next start recovers from the disk.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
    static LAST_PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// A bug that some input has met. It has no message, since that may quote a record that no mask has seen.
#[derive(Debug, thiserror::Error)]
#[error("adxflow met a bug of its own at {place}; please report it")]
pub struct Panic {
    place: String,
}

pub fn install_hook(exit_status: i32) {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_CONTAINED.get() {
            report(panic);
            std::process::exit(exit_status);
        }
        LAST_PLACE.set(panic.location().map(|place| {
            let parts: Vec<_> = place.file().split(['/', '\\']).collect();
            format!("{}:{}", parts[parts.len().saturating_sub(4)..].join("/"), place.line())
        }));
    }));
}

/// After a panic the caller must throw away whatever `work` may have left half changed. `work` must take no lock
/// that other work needs.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    let was_contained = IS_CONTAINED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(was_contained);
    result.map_err(|_| Panic { place: LAST_PLACE.take().unwrap_or_else(|| "an unknown place".to_owned()) })
}

/// Lets a test plant a bug. If `ADXFLOW_PANIC_AT` is `stage:text` and `data` has the text, a debug build panics here.
/// With `ADXFLOW_HANG_AT` it never returns.
#[inline(always)]
pub fn fail_point<'a, I: IntoIterator<Item = &'a [u8]>>(stage: &str, data: impl Fn() -> I) {
    static PLANTED: LazyLock<[Option<String>; 2]> =
        LazyLock::new(|| ["ADXFLOW_PANIC_AT", "ADXFLOW_HANG_AT"].map(|name| std::env::var(name).ok()));
    let is_met = |planted: &Option<String>| {
        let text = planted.as_ref().and_then(|own| own.strip_prefix(stage)?.strip_prefix(':'));
        text.is_some_and(|text| {
            data().into_iter().any(|own| memchr::memmem::find(own, text.as_bytes()).is_some())
        })
    };
    if cfg!(debug_assertions) {
        assert!(!is_met(&PLANTED[0]), "a planted bug has met {:?}", PLANTED[0]);
        while is_met(&PLANTED[1]) {
            std::thread::park();
        }
    }
}
