//! What a panic does. Inside [`contain`] it fails only that piece of work. Anywhere else it ends the process, and
//! the next start recovers from the disk.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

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

/// Lets a test plant a bug: a debug build panics here if `ADXFLOW_PANIC_AT` is `stage:text` and `data` has the text.
#[inline(always)]
pub fn fail_point<'a, I: IntoIterator<Item = &'a [u8]>>(stage: &str, data: impl FnOnce() -> I) {
    static PLANTED: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::var("ADXFLOW_PANIC_AT").ok());
    if cfg!(debug_assertions)
        && let Some((_, text)) =
            PLANTED.as_ref().and_then(|own| own.split_once(':')).filter(|(at, _)| *at == stage)
    {
        let is_poison = |data: &[u8]| memchr::memmem::find(data, text.as_bytes()).is_some();
        assert!(!data().into_iter().any(is_poison), "a planted bug has met {text}");
    }
}
