//! Fields from the named groups of regular expressions.

use anyhow::{Result, ensure};

use super::Function;
use super::naming::Naming;
use crate::config;
use crate::event::{Event, Field, Kind, Value};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Groups, Haystack, JsRegex, Matcher};
use crate::pipeline::field_name::{Name, with_dots};

/// How often a pattern with the `g` flag, or with names from the text, is tried on one text.
const MAX_MATCHES: usize = 100;
const NAME_PREFIXES: [&str; 2] = ["_NAME_", "_KEY_"];
const VALUE_PREFIXES: [&str; 2] = ["_VALUE_", "_VAL_"];

pub struct Patterns {
    patterns: Vec<NamedGroups>,
    max_matches: usize,
    /// The names of groups that may be paths.
    paths: Vec<Name>,
}

struct NamedGroups {
    matcher: Matcher,
    repeats: bool,
    /// Each group's number, and the field that it fills.
    groups: Vec<(usize, Key)>,
}

enum Key {
    Fixed(Name),
    /// `_VALUE_0` is named by the group `_NAME_0`.
    InGroup(usize),
}

impl Patterns {
    pub fn new(compiler: &mut Compiler, texts: &[String]) -> Result<Self> {
        let patterns: Vec<_> =
            texts.iter().map(|text| NamedGroups::new(compiler, text)).collect::<Result<_>>()?;
        let paths = patterns.iter().flat_map(|pattern| &pattern.groups).filter_map(|(_, key)| match key {
            Key::Fixed(name) if with_dots(&compiler.names[name.0]).contains('.') => Some(*name),
            _ => None,
        });
        Ok(Self { paths: paths.collect(), patterns, max_matches: MAX_MATCHES })
    }

    /// Gives the event the fields that were found.
    pub fn add_to(&self, editor: &mut Editor, event: &mut Event, found: &[Field], overwrites: bool) {
        if event.has_product_fields() && !overwrites {
            replace_cut_fields(editor, event, found);
        }
        if self.paths.is_empty() {
            return editor.set_all(event, found, overwrites);
        }
        for field in found {
            match self.paths.iter().find(|path| editor.slot(**path) == field.slot) {
                Some(path) if overwrites || editor.get(event, *path).is_none() => {
                    editor.set(event, *path, Some(field.value))
                }
                Some(_) => {}
                None => editor.set_all(event, &[*field], overwrites),
            }
        }
    }

    /// Gives `take` each field, and its name if the pattern has that, and not the text.
    pub fn extract(&self, editor: &mut Editor, text: Value, mut take: impl FnMut(Field, Option<Name>)) {
        let kind = if text.is_as_it_came() { Kind::Untyped } else { Kind::Decoded };
        editor.with_text(text, |editor, copy| {
            let haystack = Haystack::new(copy);
            for pattern in &self.patterns {
                pattern.for_each_match(haystack, self.max_matches, |captures| {
                    for (group, key) in &pattern.groups {
                        let slot = match *key {
                            Key::Fixed(name) => Some(editor.slot(name)),
                            Key::InGroup(name) => {
                                captures.get(name).map(|(start, end)| editor.slot_of(&copy[start..end]))
                            }
                        };
                        let value = captures.get(*group).map(|(start, end)| text.part(kind, start, end));
                        if let Some((slot, value)) = slot.zip(value) {
                            take(
                                Field { slot, value },
                                if let Key::Fixed(name) = key { Some(*name) } else { None },
                            );
                        }
                    }
                });
            }
        });
    }
}

impl NamedGroups {
    fn new(compiler: &mut Compiler, text: &str) -> Result<Self> {
        let regex = JsRegex::parse(text)?;
        let named =
            || regex.names.iter().enumerate().filter_map(|(group, name)| Some((group, name.as_deref()?)));
        let mut groups = Vec::new();
        for (group, name) in named().filter(|(_, name)| pair_number(name, NAME_PREFIXES).is_none()) {
            let naming = pair_number(name, VALUE_PREFIXES).and_then(|number| {
                named().find(|(_, name)| pair_number(name, NAME_PREFIXES) == Some(number))
            });
            groups.push((
                group,
                naming.map_or_else(|| Key::Fixed(compiler.name(name)), |(naming, _)| Key::InGroup(naming)),
            ));
        }
        ensure!(
            !groups.is_empty(),
            "the pattern names no field: add a group such as (?<user>\\w+) or %{{WORD:user}}"
        );
        let repeats = regex.is_global || groups.iter().any(|(_, key)| matches!(key, Key::InGroup(_)));
        Ok(Self { repeats, groups, matcher: Matcher::new(regex) })
    }

    /// An empty match right after another match does not count.
    fn for_each_match(&self, haystack: Haystack, most: usize, mut take: impl FnMut(Groups)) {
        let text = haystack.text;
        let (mut from, mut last_end, mut count) = (0, None, 0);
        while count < if self.repeats { most } else { 1 } && from <= text.len() {
            let found = self.matcher.groups(haystack, from, |groups| {
                let (start, end) = groups.get(0)?;
                if last_end != Some(end) {
                    take(groups);
                    count += 1;
                }
                Some(start..end)
            });
            let Some(found) = found.flatten() else { return };
            let step =
                if found.is_empty() { text[found.end..].chars().next().map_or(1, char::len_utf8) } else { 0 };
            (from, last_end) = (found.end + step, Some(found.end));
        }
    }
}

/// Gives the fields that a product has set the values that were found.
fn replace_cut_fields(editor: &mut Editor, event: &mut Event, found: &[Field]) {
    editor.index(event);
    for field in found {
        if let Some(own) = editor.cache.index.position(event, field.slot).map(|at| &mut event.fields[at])
            && (own.value.start, own.value.end) != (field.value.start, field.value.end)
            && editor.cache.sightings.cut_fields.contains(own)
        {
            own.value = field.value;
        }
    }
}

fn pair_number<'a>(group: &'a str, prefixes: [&str; 2]) -> Option<&'a str> {
    prefixes.into_iter().find_map(|prefix| group.strip_prefix(prefix))
}

/// The `regex_extract` function.
pub struct Extract {
    patterns: Patterns,
    source: Name,
    overwrites: bool,
    collects: bool,
    naming: Option<Naming>,
}

impl Extract {
    pub fn new(compiler: &mut Compiler, given: &config::RegexExtract) -> Result<Self> {
        ensure!(!(given.overwrite && given.collect), "`overwrite` contradicts `collect`: remove one");
        let max_matches = given.max_matches.map_or(MAX_MATCHES, usize::from);
        Ok(Self {
            patterns: Patterns { max_matches, ..Patterns::new(compiler, &given.regex)? },
            source: compiler.name_or_raw(&given.source_field),
            overwrites: given.overwrite,
            collects: given.collect,
            naming: given.name.as_deref().map(|text| Naming::new(compiler, text)).transpose()?,
        })
    }

    /// The way for all but the plainest settings.
    fn gather(&self, editor: &mut Editor, event: &mut Event, text: Value, found: &mut Vec<Field>) {
        let (mut all, mut collected) = (Vec::new(), Vec::<(Name, Vec<Field>)>::new());
        self.patterns.extract(editor, text, |field, name| all.push((field, name)));
        event.edits.is_raw_used |= self.source == Name::RAW && !all.is_empty();
        editor.open_allowance(event);
        for (field, name) in all {
            match (name.filter(|_| self.collects), &self.naming) {
                (Some(name), _) => match collected.iter_mut().find(|(own, _)| *own == name) {
                    Some((_, values)) => values.push(field),
                    None => collected.push((name, vec![field])),
                },
                (None, Some(naming)) if name.is_none() => {
                    found.push(Field { slot: naming.new_slot(editor, event, field), ..field });
                }
                _ => found.push(field),
            }
        }
        for (name, values) in collected {
            collect(editor, event, name, values);
        }
        self.patterns.add_to(editor, event, found, self.overwrites || self.collects);
        if editor.is_overspent() {
            editor.withhold(event);
        }
    }
}

/// Gives the field its values, after those that it has.
fn collect(editor: &mut Editor, event: &mut Event, name: Name, mut values: Vec<Field>) {
    let old = editor.get(event, name).map(|value| Field { slot: editor.slot(name), value });
    let old = old.filter(|old| !editor.cache.sightings.cut_fields.contains(old));
    let value = match (old, &values[..]) {
        (None, [only]) => only.value,
        (Some(old), _) if editor.text().is_array(old.value) => {
            editor.edit_members(old, |_, items| items.append(&mut values))
        }
        _ => editor.store().edited.add(Kind::Array, &[old.as_slice(), &values].concat()),
    };
    editor.set(event, name, Some(value));
}

impl Function for Extract {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        let Some(text) = editor.get_written(event, self.source) else { return };
        editor.with_list(|editor, found| {
            if self.collects || self.naming.is_some() {
                return self.gather(editor, event, text, found);
            }
            self.patterns.extract(editor, text, |field, _| found.push(field));
            event.edits.is_raw_used |= self.source == Name::RAW && !found.is_empty();
            self.patterns.add_to(editor, event, found, self.overwrites);
        });
    }
}
