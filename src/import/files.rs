//! Finds Cribl's files. Those under `local` are laid over those under `default`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::Notes;

/// Those of a worker group, or of a pack.
#[derive(Default)]
pub struct Files {
    /// In each of these four, the later file wins, key by key.
    pub outputs: Vec<PathBuf>,
    pub inputs: Vec<PathBuf>,
    pub vars: Vec<PathBuf>,
    pub breakers: Vec<PathBuf>,
    pub routes: Option<PathBuf>,
    pub pipelines: BTreeMap<String, PathBuf>,
    /// CSV files and MaxMind databases, by name.
    pub lookups: BTreeMap<String, PathBuf>,
    pub samples: Vec<PathBuf>,
    pub sample_lists: Vec<PathBuf>,
    pub packs: BTreeMap<String, Files>,
}

impl Files {
    pub fn find(paths: &[PathBuf], notes: &mut Notes) -> Result<Self> {
        let mut group = Self::default();
        for path in paths {
            let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
            let mut pack: Option<(PathBuf, String)> = None;
            for entry in
                walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules")
            {
                let entry = match entry {
                    Err(error) if error.depth() > 0 => {
                        notes.add(path, error);
                        continue;
                    }
                    entry => entry.with_context(|| format!("cannot read {}", path.display()))?,
                };
                pack.take_if(|(folder, _)| !entry.path().starts_with(folder));
                if entry.file_type().is_file() {
                    let files = match &pack {
                        Some((_, name)) => group.packs.entry(name.clone()).or_default(),
                        None => &mut group,
                    };
                    files.add(entry.path(), entry.depth() == 0, notes)?;
                } else if pack.is_none() {
                    pack = pack_name(entry.path()).map(|name| (entry.path().to_owned(), name));
                }
            }
        }
        if group.routes.is_none() && group.pipelines.is_empty() && group.packs.len() == 1 {
            group.promote_its_pack();
        }
        ensure!(
            !(group.outputs.is_empty()
                && group.routes.is_none()
                && group.pipelines.is_empty()
                && group.packs.is_empty()),
            "found no outputs.yml, route.yml or conf.yml: name Cribl's folder, such as /opt/cribl, or a pack"
        );
        Ok(group)
    }

    /// A pack that stands alone gives the config its routes.
    fn promote_its_pack(&mut self) {
        let Some((_, pack)) = self.packs.pop_first() else { return };
        (self.routes, self.pipelines) = (pack.routes, pack.pipelines);
        self.outputs.extend(pack.outputs);
        self.inputs.extend(pack.inputs);
        self.vars.extend(pack.vars);
        self.breakers.extend(pack.breakers);
        self.lookups.extend(pack.lookups);
        self.samples.extend(pack.samples);
        self.sample_lists.extend(pack.sample_lists);
    }

    fn add(&mut self, file: &Path, is_named: bool, notes: &mut Notes) -> Result<()> {
        let whole = std::path::absolute(file)?;
        let (name, folder) = (name_of(Some(file)), name_of(whole.parent()));
        let layers = match name.as_str() {
            "outputs.yml" => &mut self.outputs,
            "inputs.yml" => &mut self.inputs,
            "vars.yml" => &mut self.vars,
            "breakers.yml" => &mut self.breakers,
            "samples.yml" => &mut self.sample_lists,
            "route.yml" => return self.add_routes(file, notes),
            "conf.yml" => {
                return lay_over(self.pipelines.entry(folder).or_insert_with(|| file.to_owned()), file);
            }
            _ if is_lookup(&name) => {
                self.lookups.entry(name).or_insert(whole);
                return Ok(());
            }
            _ if is_named => bail!(
                "{} is not a file of Cribl's, such as outputs.yml, route.yml or conf.yml",
                file.display()
            ),
            _ => {
                self.samples
                    .extend((folder == "samples" && name.ends_with(".json")).then(|| file.to_owned()));
                return Ok(());
            }
        };
        match &layers[..] {
            [] => layers.push(file.to_owned()),
            [.., last] if is_local_beside(file, last)? => layers.push(file.to_owned()),
            _ => layers.insert(0, file.to_owned()),
        }
        Ok(())
    }

    /// Cribl reads the one in `pipelines`. Some packs have a stray copy one folder up.
    fn add_routes(&mut self, file: &Path, notes: &mut Notes) -> Result<()> {
        let known = self.routes.get_or_insert_with(|| file.to_owned());
        let is_stray =
            |stray: &Path, real: &Path| stray.with_file_name("pipelines").join("route.yml") == real;
        let stray = match known.clone() {
            _ if is_stray(file, known) => file.to_owned(),
            earlier if is_stray(&earlier, file) => std::mem::replace(known, file.to_owned()),
            _ => return lay_over(known, file),
        };
        notes.add(&stray, "left out: Cribl reads the route.yml in `pipelines`");
        Ok(())
    }
}

pub fn is_lookup(name: &str) -> bool {
    [".csv", ".csv.gz", ".mmdb"].iter().any(|ending| name.ends_with(ending))
}

fn name_of(path: Option<&Path>) -> String {
    path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
}

/// In a worker group, a pack's folder stands beside `cribl`. On its own it has a `package.json`.
fn pack_name(folder: &Path) -> Option<String> {
    let folder = std::path::absolute(folder).ok()?;
    let (name, layer) = (name_of(Some(&folder)), folder.parent()?);
    let has_cribl =
        || ["default", "local"].iter().any(|own| layer.with_file_name(own).join("cribl").is_dir());
    let is_in_group = matches!(&name_of(Some(layer))[..], "default" | "local") && has_cribl();
    if name == "cribl" || folder.join("default/cribl").is_dir() || folder.join("local/cribl").is_dir() {
        return None;
    }
    if is_in_group {
        return Some(name);
    }
    let package: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.join("package.json")).ok()?).unwrap_or_default();
    ["default", "local"]
        .iter()
        .any(|own| folder.join(own).is_dir())
        .then(|| package["name"].as_str().map_or(name, str::to_owned))
}

fn lay_over(known: &mut PathBuf, file: &Path) -> Result<()> {
    if known != file && is_local_beside(file, known)? {
        file.clone_into(known);
    }
    Ok(())
}

/// Fails unless one of the two is the `local` of the other's `default`.
fn is_local_beside(file: &Path, other: &Path) -> Result<bool> {
    match file.iter().zip(other).find(|(ours, theirs)| ours != theirs).map(|(a, b)| (a.to_str(), b.to_str()))
    {
        Some((Some("local"), Some("default"))) => Ok(true),
        Some((Some("default"), Some("local"))) | None => Ok(false),
        _ => bail!("{} and {} clash: import one worker group at a time", other.display(), file.display()),
    }
}
