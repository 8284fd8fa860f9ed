//! The process's limit on open files, which every connection counts against.

use std::sync::LazyLock;

static LIMIT: LazyLock<Option<usize>> = LazyLock::new(raise);

/// As far as the system lets it.
pub fn raise_limit() {
    LazyLock::force(&LIMIT);
}

/// `None` if there is none, or it is not known.
pub fn limit() -> Option<usize> {
    *LIMIT
}

#[cfg(target_os = "linux")]
fn raise() -> Option<usize> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!("the limit on open files stays as it is: {error}");
    }
    getrlimit(Resource::Nofile).current?.try_into().ok()
}

#[cfg(not(target_os = "linux"))]
fn raise() -> Option<usize> {
    None
}
