//! Editing at a path and then placing gives the rows that the same edit, made beforehand in the input, would give.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::paths::rows;

const NAMES: [&str; 5] = ["a", "b", "c", "a.b", "0"];
const PIPELINES: usize = 150;
const EVENTS_EACH: usize = 12;
const TABLES: [&str; 3] = [
    "schema: 'case:long,a:dynamic,b:string,AB:dynamic,ABC:string,CA:long,AdditionalFields:dynamic'",
    "schema: 'case:long,X:dynamic,Y:string,BB:string,CAB:dynamic,AdditionalFields:dynamic', columns: {X: a.c, Y: b.a.b}",
    "schema: 'case:long,AdditionalFields:dynamic'",
];

enum Edit {
    Set(String, Value),
    Unset(String),
    /// By a `remove` list, which takes every field at the path.
    Remove(String),
    Rename(String, String),
    /// Sets the path to the object that the event's `text` spells.
    Parse(String),
}

fn random_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth < 3 { 12 } else { 5 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i32(-9..99).into(),
        3 | 4 => rng.choice(["x", "7", "", "é\n\"\\"]).unwrap().into(),
        5 | 6 => (0..rng.usize(..3)).map(|_| random_value(rng, depth + 1)).collect(),
        _ => random_object(rng, depth),
    }
}

fn random_object(rng: &mut Rng, depth: usize) -> Value {
    let members =
        (0..rng.usize(..6)).map(|_| (rng.choice(NAMES).unwrap().to_owned(), random_value(rng, depth + 1)));
    members.collect::<Map<_, _>>().into()
}

fn random_path(rng: &mut Rng) -> String {
    (0..rng.usize(1..4)).map(|_| rng.choice(NAMES).unwrap()).collect::<Vec<_>>().join(".")
}

/// The JSON pointer of the field at `path`. The longest name that leads there wins.
fn find(value: &Value, path: &str) -> Option<String> {
    let splits = path.rmatch_indices('.').map(|(dot, _)| (&path[..dot], Some(&path[dot + 1..])));
    [(path, None)].into_iter().chain(splits).find_map(|(name, rest)| {
        let member = value.pointer(&format!("/{name}"))?;
        Some(format!("/{name}{}", rest.map_or(Some(String::new()), |rest| find(member, rest))?))
    })
}

fn set(event: &mut Value, path: &str, value: Value) {
    let parent = path.rsplit_once('.').and_then(|(parent, name)| Some((find(event, parent)?, name)));
    match (find(event, path), parent) {
        (Some(pointer), _) => *event.pointer_mut(&pointer).unwrap() = value,
        (None, Some((parent, name))) if event.pointer(&parent).unwrap().is_object() => {
            event.pointer_mut(&parent).unwrap()[name] = value
        }
        _ => event[path] = value,
    }
}

fn take(event: &mut Value, path: &str) -> Option<Value> {
    let pointer = find(event, path)?;
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    match event.pointer_mut(parent).unwrap() {
        Value::Array(items) => Some(items.remove(name.parse().unwrap())),
        object => object.as_object_mut().unwrap().shift_remove(name),
    }
}

fn remove_all(value: &mut Value, path: &str) {
    let stays = |name: &str, member: &mut Value| {
        if let Some(rest) = path.strip_prefix(name).and_then(|rest| rest.strip_prefix('.')) {
            remove_all(member, rest);
        }
        name != path
    };
    let mut indexes = 0..;
    match value {
        Value::Object(members) => members.retain(|name, member| stays(name, member)),
        Value::Array(items) => items.retain_mut(|item| stays(&indexes.next().unwrap().to_string(), item)),
        _ => {}
    }
}

impl Edit {
    fn random(rng: &mut Rng) -> Self {
        let path = random_path(rng);
        match rng.usize(..6) {
            0 => Self::Set(path, random_value(rng, 1)),
            1 => Self::Unset(path),
            2 => Self::Remove(path),
            3 => Self::Parse(path),
            _ => Self::Rename(path, random_path(rng)),
        }
    }

    fn function(&self) -> Value {
        match self {
            Self::Set(path, value) => json!({"eval": {"add": {path: value.to_string()}}}),
            Self::Unset(path) => json!({"eval": {"add": {path: "undefined"}}}),
            Self::Remove(path) => json!({"eval": {"remove": [path]}}),
            Self::Rename(old, new) => json!({"rename": {old: new}}),
            Self::Parse(path) => {
                json!({"parser": {"type": "json", "source_field": "text", "destination_field": path}})
            }
        }
    }

    fn make_in(&self, event: &mut Value) {
        match self {
            Self::Set(path, value) => set(event, path, value.clone()),
            Self::Unset(path) => drop(take(event, path)),
            Self::Remove(path) => remove_all(event, path),
            Self::Rename(old, new) => take(event, old).into_iter().for_each(|value| set(event, new, value)),
            Self::Parse(path) => {
                let parsed = serde_json::from_str(event["text"].as_str().unwrap()).unwrap();
                set(event, path, parsed)
            }
        }
    }
}

#[test]
fn an_edit_gives_the_rows_that_an_edited_input_would() {
    for (seed, table) in (1..).zip(TABLES) {
        let mut rng = Rng::with_seed(seed);
        let (mut functions, mut inputs, mut edited) = (Vec::new(), Vec::new(), Vec::new());
        for case in 0..PIPELINES {
            let edits: Vec<_> = (0..rng.usize(1..5)).map(|_| Edit::random(&mut rng)).collect();
            for mut function in edits.iter().map(Edit::function) {
                function["filter"] = format!("__e.case == {case}").into();
                functions.push(function.to_string());
            }
            for _ in 0..EVENTS_EACH {
                let mut event = random_object(&mut rng, 0);
                (event["case"], event["text"]) = (case.into(), random_object(&mut rng, 1).to_string().into());
                inputs.push(event.to_string());
                edits.iter().for_each(|edit| edit.make_in(&mut event));
                edited.push(event.to_string());
            }
        }
        let (found, expected) =
            (rows(&functions.join(","), table, &inputs.join("\n")), rows("", table, &edited.join("\n")));
        assert_eq!((found.len(), expected.len()), (inputs.len(), inputs.len()));
        for ((found, expected), (input, edited)) in
            found.iter().zip(&expected).zip(inputs.iter().zip(&edited))
        {
            assert_eq!(found, expected, "seed {seed}: {input} should become {edited}");
        }
    }
}
