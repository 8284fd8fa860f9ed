//! Finds what a glob names. The `glob` crate's own search panics on a name that is not UTF-8, and follows loops of
//! links, so only its matching is used. Patterns are [stored text](path_text::store).

use std::io;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use walkdir::{DirEntry, WalkDir};

use crate::config::FileSource;
use crate::path_text;

/// As in a shell.
const OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Whether a pattern names the path, or a folder above it.
fn any_names(patterns: &[Pattern], path: &Path, options: MatchOptions) -> bool {
    patterns
        .iter()
        .any(|pattern| path.ancestors().any(|path| pattern.matches_with(&path_text::store(path), options)))
}

pub fn names(patterns: &[Pattern], path: &Path) -> bool {
    any_names(patterns, path, OPTIONS)
}

/// In order of name. `fail` hears of each folder that cannot be read.
pub fn find(pattern: &Pattern, mut fail: impl FnMut(String)) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    let mut components = Path::new(pattern.as_str()).components().peekable();
    while let Some(component) = components.next() {
        let text = component.as_os_str().to_string_lossy();
        let name =
            Pattern::new(&text).ok().filter(|_| matches!(component, Component::Normal(_)) && is_glob(&text));
        let Some(name) = name else {
            paths.iter_mut().for_each(|path| path.push(path_text::restore(&text)));
            if components.peek().is_none() {
                paths.retain(|path| path.symlink_metadata().is_ok());
            }
            continue;
        };
        let mut found = Vec::new();
        for parent in &paths {
            let folder = if parent.as_os_str().is_empty() { Path::new(".") } else { parent };
            if text == "**" {
                found.extend(components.peek().map(|_| parent.clone()));
                let below = folders_below(folder, &mut fail);
                found.extend(below.iter().map(|path| parent.join(path.strip_prefix(folder).unwrap_or(path))));
                continue;
            }
            match folder.read_dir() {
                Ok(entries) => found.extend(
                    (entries.flatten().map(|entry| entry.file_name()))
                        .filter(|own| name.matches_with(&path_text::store(own), OPTIONS))
                        .map(|own| parent.join(own)),
                ),
                Err(error) if folder.is_dir() => fail(format!("{}: {error}", path_text::show(folder))),
                Err(_) => {}
            }
        }
        paths = found;
    }
    if pattern.as_str().ends_with(std::path::is_separator) {
        paths.retain(|path| path.is_dir());
    }
    paths.sort();
    paths.dedup();
    paths
}

fn folders_below(folder: &Path, fail: &mut impl FnMut(String)) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).follow_links(true).min_depth(1).into_iter();
    let folders = entries.filter_entry(|entry| entry.file_type().is_dir() && !is_hidden(entry));
    let path = |entry: walkdir::Result<DirEntry>| {
        let entry = entry.inspect_err(|error| {
            if !leads_nowhere(error) {
                fail(error.to_string());
            }
        });
        entry.ok().map(DirEntry::into_path)
    };
    folders.filter_map(path).collect()
}

pub fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// A file that has gone, a broken link, or a link to a folder above it. None of them hides a file.
pub fn leads_nowhere(error: &walkdir::Error) -> bool {
    match error.io_error().map(io::Error::kind) {
        None | Some(io::ErrorKind::NotFound) => true,
        Some(io::ErrorKind::PermissionDenied) => false,
        Some(_) => error.path().is_some_and(|path| path.is_symlink() && !path.exists()),
    }
}

/// From the root, so that a position holds from any working folder. What exists as it is written is no glob. The
/// config's check has refused any that is not valid.
pub fn anchored(patterns: &[String]) -> Vec<Pattern> {
    let here = Pattern::escape(&path_text::store(std::path::absolute(".").unwrap_or_default()));
    let anchor = |written: &String| {
        let pattern =
            if path_text::restore(written).exists() { Pattern::escape(written) } else { written.clone() };
        let path: PathBuf = Path::new(&here).join(pattern).components().collect();
        Pattern::new(&path.to_string_lossy()).ok()
    };
    patterns.iter().filter_map(anchor).collect()
}

/// The files that a source names and does not exclude.
#[derive(Clone)]
pub struct Selection {
    pub paths: Vec<Pattern>,
    excluded_names: Vec<Pattern>,
    excluded_paths: Vec<Pattern>,
}

impl Selection {
    pub fn of(source: &FileSource) -> Self {
        let (paths, names): (Vec<_>, Vec<_>) =
            source.exclude.iter().cloned().partition(|text| text.contains(std::path::is_separator));
        let anywhere = |text: String| if text.starts_with("**") { format!("/{text}") } else { text };
        Self {
            paths: anchored(&source.paths),
            excluded_names: names.iter().filter_map(|name| Pattern::new(name).ok()).collect(),
            excluded_paths: anchored(&Vec::from_iter(paths.into_iter().map(anywhere))),
        }
    }

    pub fn covers(&self, path: &Path) -> bool {
        names(&self.paths, path) && !self.excludes(path)
    }

    pub fn excludes(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_leading_dot: false, ..OPTIONS };
        let is_named = |name: &Pattern| {
            name.matches_with(&path_text::store(path.file_name().unwrap_or_default()), options)
        };
        self.excluded_names.iter().any(is_named)
            || !self.excluded_paths.is_empty()
                && std::path::absolute(path).is_ok_and(|path| any_names(&self.excluded_paths, &path, options))
    }
}
