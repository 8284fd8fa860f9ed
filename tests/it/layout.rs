//! Imports point down the list in `docs/architecture.md`, and go in no circle. A file may use what its own
//! folder's module defines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// As `["parse", "json"]`.
type Module = Vec<String>;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// The code of each file, without its comments and tests.
fn modules() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let left_out = Regex::new(r"(?m)^\s*//.*|^#\[cfg\(test\)\]\n(pub\S* )?mod \w+ \{(?s:.*)").unwrap();
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let code = files.filter(|path| path.extension().is_some_and(|own| own == "rs")).map(|path| {
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        let names = name.iter().map(|name| name.to_str().unwrap().to_owned());
        let module: Module = names.filter(|name| name != "mod").collect();
        (module, left_out.replace_all(&read(path), "").into_owned())
    });
    code.filter(|(module, _)| !module.iter().any(|name| name == "tests")).collect()
}

/// Each path that `code` names, with a `use` of several written out.
fn paths(code: &str, pattern: &Regex) -> Vec<String> {
    let written_out = |found: regex::Captures| match found.get(2) {
        None => vec![found[1].to_owned()],
        Some(list) => {
            list.as_str().split(',').map(|name| format!("{}::{}", &found[1], name.trim())).collect()
        }
    };
    pattern.captures_iter(code).flat_map(written_out).collect()
}

/// The files that each file takes something from, but for the modules that it is a part of.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let modules = modules();
    let pattern = Regex::new(r"\b(\w+(?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();
    let exports = Regex::new(r"(?m)^pub\S* use [^;]*").unwrap();
    let file_of = |from: &Module, path: &str| -> (Module, String) {
        let mut module = from.clone();
        for name in path.split("::") {
            match name {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if modules.contains_key(&[&module[..], &[name.to_owned()]].concat()) => {
                    module.push(name.to_owned())
                }
                _ => return (module, name.to_owned()),
            }
        }
        (module, String::new())
    };
    let mut defined_in = BTreeMap::new();
    for (module, code) in &modules {
        for path in exports.find_iter(code).flat_map(|line| paths(line.as_str(), &pattern)) {
            let (file, name) = file_of(module, &path);
            defined_in.extend((file != *module).then(|| ((module.clone(), name), file)));
        }
    }
    let of_module = |(module, code): (&Module, &String)| {
        let named =
            paths(&exports.replace_all(code, ""), &pattern).into_iter().filter(|path| path.contains("::"));
        let files = named.map(|path| {
            let (mut file, name) = file_of(module, &path);
            while let Some(inner) = defined_in.get(&(file.clone(), name.clone())) {
                file = inner.clone();
            }
            file
        });
        (module.clone(), files.filter(|file| !module.starts_with(file)).collect())
    };
    modules.iter().map(of_module).collect()
}

#[test]
fn folders_import_only_down_the_list_and_no_files_in_a_circle() {
    let (page, imports) = (read("docs/architecture.md"), imports());
    let table =
        page.lines().skip_while(|line| !line.starts_with("| `src/`")).take_while(|line| !line.is_empty());
    let rows: Vec<_> = table.map(|row| row.split('|').nth(1).unwrap()).collect();
    let level = |module: &Module| {
        let row = rows.iter().position(|row| row.contains(&format!("`{}/`", module[0])));
        row.unwrap_or(if ["lib", "main"].contains(&&module[0][..]) { 0 } else { rows.len() })
    };
    let pairs = imports.iter().flat_map(|(module, files)| files.iter().map(move |file| (module, file)));
    assert!(pairs.clone().count() > 1000, "the imports were not found");
    let upward: Vec<_> = pairs.clone().filter(|(module, file)| level(file) < level(module)).collect();
    assert!(upward.is_empty(), "these import from higher up the list: {upward:?}");

    let reached_from = |start| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![start]);
        while let Some(module) = next.pop() {
            next.extend(imports[module].iter().filter(|file| reached.insert(*file)));
        }
        reached
    };
    let reached: BTreeMap<_, _> = imports.keys().map(|module| (module, reached_from(module))).collect();
    let circular: Vec<_> = pairs.filter(|(module, file)| reached[file].contains(module)).collect();
    assert!(circular.is_empty(), "these imports are part of a circle: {circular:?}");
}
