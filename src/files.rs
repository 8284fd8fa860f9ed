//! Files and folders that are private to their owner, or that outlast a power cut.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

/// Options for reading and writing a file that only its owner can open.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// With its missing parents.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Has `create` make the absolute `folder` and its missing parents, and syncs their names.
pub fn create_durably<'a>(
    folder: &'a Path,
    create: impl FnOnce(&'a Path) -> io::Result<()>,
) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|folder| !folder.is_dir()).count();
    create(folder)?;
    folder.ancestors().take(missing).try_for_each(sync_parent)
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    // Windows cannot open a folder.
    path.parent().filter(|_| !cfg!(windows)).map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}
