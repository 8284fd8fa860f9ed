//! The exit statuses that every command shares.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Exit {
    Done = 0,
    /// Something is undelivered and stays queued, or the run failed.
    Failed = 1,
    Usage = 2,
    DeadLetters = 3,
}
