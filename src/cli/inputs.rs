//! The files that a config names, and whether its input ever ends.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{OsStringValueParser, PathBufValueParser, TypedValueParser};

use crate::config::{self, Config, FileSource, SourceKind};
use crate::source::paths::{self, InputPath, OwnFolders};

/// A shell's glob can give names that are not UTF-8.
pub(super) fn parser() -> impl TypedValueParser<Value = String> {
    OsStringValueParser::new().map(crate::path_text::store)
}

pub(super) fn folder_parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(crate::url_secrets::folder)
}

/// Whether it runs until it is stopped.
pub(super) fn is_a_collector(config: &Config) -> bool {
    config.sources.iter().any(|source| {
        !matches!(source.kind, SourceKind::File(FileSource { follow: false, .. }) | SourceKind::Stdin {})
    })
}

/// The inputs of each source. A missing one is found before anything starts.
pub(super) fn find_inputs(config: &Config) -> Result<Vec<Vec<InputPath>>, config::Error> {
    let own_folders = OwnFolders::of(config);
    let inputs = config.sources.iter().map(|source| match &source.kind {
        SourceKind::File(files) if !files.follow => paths::expand(files, &own_folders),
        SourceKind::Stdin {} => Ok(vec![InputPath::Stdin]),
        _ => Ok(Vec::new()),
    });
    let mut inputs: Vec<Vec<InputPath>> = inputs.collect::<Result<_, _>>()?;
    // A file has one position, so only the first source that names it reads it.
    let mut seen = HashSet::new();
    for inputs in &mut inputs {
        inputs.retain(|input| !matches!(input, InputPath::File { path, .. } if path.canonicalize().is_ok_and(|path| !seen.insert(path))));
    }
    Ok(inputs)
}
