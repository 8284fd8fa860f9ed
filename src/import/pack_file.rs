//! A `.crbl` file, which is a pack's folder in a gzipped tar.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use tempfile::TempDir;

use super::Notes;

/// The config needs a pack's lookup files for good, so they go here, in the working folder.
const LOOKUPS: &str = "lookups";
/// A pack may unpack to so many times its size, or else to the second figure.
const MOST_GROWTH: u64 = 100;
const ALWAYS_ALLOWED_BYTES: u64 = 20_000_000;

/// Gives the paths with folders in place of each such file. The folders last as long as the second result.
pub fn unpack_all(paths: &[PathBuf], notes: &mut Notes) -> Result<(Vec<PathBuf>, Vec<TempDir>)> {
    let (mut found, mut folders) = (Vec::new(), Vec::new());
    for path in paths {
        if path.extension().is_none_or(|own| own != "crbl") {
            found.push(path.clone());
            continue;
        }
        let name = path.file_stem().unwrap_or_default();
        let (folder, lookups) =
            (folders.push_mut(TempDir::new()?).path().join(name), Path::new(LOOKUPS).join(name));
        let has_lookups =
            unpack(path, &folder, &lookups).with_context(|| format!("cannot read {}", path.display()))?;
        notes.aliases.push((folder.display().to_string(), path.display().to_string()));
        found.push(folder);
        if has_lookups {
            notes.add(path, format!("its lookup files are now in {}", lookups.display()));
            found.push(lookups);
        }
    }
    Ok((found, folders))
}

/// Returns whether there were lookup files. Links are left out, and so is whatever would land outside the folder.
fn unpack(file: &Path, folder: &Path, lookups: &Path) -> Result<bool> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(File::open(file)?));
    let most_bytes = ALWAYS_ALLOWED_BYTES.max(fs::metadata(file)?.len() * MOST_GROWTH);
    let (mut has_lookups, mut bytes) = (false, 0u64);
    fs::create_dir(folder)?;
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        bytes = bytes.saturating_add(entry.size()).saturating_add(512);
        ensure!(
            bytes <= most_bytes,
            "it is over {MOST_GROWTH} times as large inside: unpack it, and name the folder"
        );
        match path.file_name().filter(|_| entry.header().entry_type().is_file()) {
            Some(name) if super::files::is_lookup(&name.to_string_lossy()) => {
                let (place, mut content) = (lookups.join(name), Vec::new());
                entry.read_to_end(&mut content)?;
                let is_free = !place.exists() || fs::read(&place)? == content;
                ensure!(is_free, "{} differs from the pack's file: move it away first", place.display());
                fs::create_dir_all(lookups)?;
                fs::write(place, content)?;
                has_lookups = true;
            }
            Some(_) => _ = entry.unpack_in(folder)?,
            None => {}
        }
    }
    Ok(has_lookups)
}
