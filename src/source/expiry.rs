//! Drops the positions of files that are long gone. A file may only be out of sight, so they are kept for a while.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::paths::OffLimits;
use crate::flow::{FileKey, FileRange, Progress};
use crate::{limits, path_text};

pub type Known = HashMap<Arc<FileKey>, Progress>;

/// Files that go within this time count as one loss, as those of a share do, and are not parted by the limit.
const TOGETHER: SignedDuration = SignedDuration::from_secs(60);

/// Given when each missing file went, the time before which a position is dropped.
pub fn cutoff(gone_since: impl Iterator<Item = Timestamp>, now: Timestamp) -> Timestamp {
    let mut times: Vec<_> = gone_since.map(std::cmp::Reverse).collect();
    let by_age = now - limits::GONE_FILE_LIFETIME;
    if times.len() <= limits::GONE_FILES {
        return by_age;
    }
    let last_kept = times.select_nth_unstable(limits::GONE_FILES - 1).1.0;
    by_age.max(last_kept.checked_sub(TOGETHER).unwrap_or(last_kept))
}

pub fn removal(file: Arc<FileKey>) -> FileRange {
    FileRange { file, progress: Progress { generation: Progress::GONE, ..Progress::default() } }
}

/// Looks for the files of the positions that no follower looks after, and returns what is to be stored of that.
pub fn sweep(known: &Known, off_limits: &OffLimits) -> Vec<FileRange> {
    let now = Timestamp::now();
    let is_followed =
        |path: &str| off_limits.followed.iter().any(|source| source.covers(&path_text::restore(path)));
    let mut found = Vec::new();
    for (file, progress) in
        known.iter().filter(|(file, _)| !file.is_stored() && !file.path.starts_with(FileKey::STARTED))
    {
        let path = match &progress.mark {
            Some(mark) if is_followed(&mark.first_path) => continue,
            Some(mark) => &mark.real_path,
            None => file.file_path(),
        };
        let gone_since = match path_text::restore(path).try_exists() {
            Ok(false) => progress.gone_since.or(Some(now)),
            // Another file may have taken the name of one that was followed.
            Ok(true) if progress.mark.is_none() => None,
            _ => progress.gone_since,
        };
        found.push((file, progress, gone_since));
    }
    let cutoff = cutoff(found.iter().filter_map(|(.., gone_since)| *gone_since), now);
    let change =
        |(file, progress, gone_since): (&Arc<FileKey>, &Progress, Option<Timestamp>)| match gone_since {
            Some(time) if time < cutoff => Some(removal(file.clone())),
            _ if gone_since == progress.gone_since => None,
            _ => {
                Some(FileRange { file: file.clone(), progress: Progress { gone_since, ..progress.clone() } })
            }
        };
    found.into_iter().filter_map(change).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_oldest_go_but_not_those_that_went_together() {
        let now = Timestamp::now();
        let kept = |seconds_ago: &dyn Fn(i64) -> i64| {
            let times = Vec::from_iter((0..30_000).map(|n| now - SignedDuration::from_secs(seconds_ago(n))));
            let cutoff = cutoff(times.iter().copied(), now);
            times.iter().filter(|time| **time >= cutoff).count()
        };
        assert_eq!([kept(&|n| n), kept(&|n| 3600 + n % 30), kept(&|_| 8 * 86_400)], [10_060, 30_000, 0]);
    }
}
