//! Fields from the named groups of regular expressions. Matching takes linear time, so no pattern can stall a worker.

use anyhow::{Result, ensure};

use super::Function;
use crate::event::{Event, Field, Kind, Value};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Groups, Haystack, JsRegex, Matcher};
use crate::pipeline::field_name::{Name, with_dots};

/// How often a pattern with the `g` flag, or with names from the text, is tried on one text.
const MAX_MATCHES: usize = 100;

pub struct Patterns {
    patterns: Vec<NamedGroups>,
    /// The names of groups that may be paths.
    paths: Vec<Name>,
}

struct NamedGroups {
    matcher: Matcher,
    matches: usize,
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
        Ok(Self { paths: paths.collect(), patterns })
    }

    /// Gives the event the fields that were found.
    pub fn add_to(&self, editor: &mut Editor, event: &mut Event, found: &[Field], overwrites: bool) {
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

    pub fn extract(&self, editor: &mut Editor, text: Value, fields: &mut Vec<Field>) {
        let kind = if text.is_as_it_came() { Kind::Untyped } else { Kind::Decoded };
        editor.with_text(text, |editor, copy| {
            let haystack = Haystack::new(copy);
            for pattern in &self.patterns {
                pattern.for_each_match(haystack, |captures| {
                    for (group, key) in &pattern.groups {
                        let slot = match *key {
                            Key::Fixed(name) => Some(editor.slot(name)),
                            Key::InGroup(name) => {
                                captures.get(name).map(|(start, end)| editor.slot_of(&copy[start..end]))
                            }
                        };
                        let value = captures.get(*group).map(|(start, end)| text.part(kind, start, end));
                        fields.extend(slot.zip(value).map(|(slot, value)| Field { slot, value }));
                    }
                });
            }
        });
    }
}

impl NamedGroups {
    fn new(compiler: &mut Compiler, text: &str) -> Result<Self> {
        let JsRegex { regex, is_global } = JsRegex::parse(text)?;
        let named = || regex.capture_names().enumerate().filter_map(|(group, name)| Some((group, name?)));
        let mut groups = Vec::new();
        for (group, name) in named().filter(|(_, name)| !name.starts_with("_NAME_")) {
            let naming = name
                .strip_prefix("_VALUE_")
                .and_then(|number| named().find(|(_, name)| name.strip_prefix("_NAME_") == Some(number)));
            groups.push((
                group,
                naming.map_or_else(|| Key::Fixed(compiler.name(name)), |(naming, _)| Key::InGroup(naming)),
            ));
        }
        ensure!(
            !groups.is_empty(),
            "the pattern names no field: add a group such as (?<user>\\w+) or %{{WORD:user}}"
        );
        let repeats = is_global || groups.iter().any(|(_, key)| matches!(key, Key::InGroup(_)));
        Ok(Self { matches: if repeats { MAX_MATCHES } else { 1 }, groups, matcher: Matcher::new(regex) })
    }

    /// An empty match right after another match does not count.
    fn for_each_match(&self, haystack: Haystack, mut take: impl FnMut(Groups)) {
        let text = haystack.text;
        let (mut from, mut last_end, mut count) = (0, None, 0);
        while count < self.matches && from <= text.len() {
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

/// The `regex_extract` function.
pub struct Extract {
    patterns: Patterns,
    source: Name,
    overwrites: bool,
}

impl Extract {
    pub fn new(
        compiler: &mut Compiler,
        regexes: &[String],
        source: &Option<String>,
        overwrites: bool,
    ) -> Result<Self> {
        Ok(Self {
            patterns: Patterns::new(compiler, regexes)?,
            source: compiler.name_or_raw(source),
            overwrites,
        })
    }
}

impl Function for Extract {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        let Some(text) = editor.get_written(event, self.source) else { return };
        editor.with_list(|editor, found| {
            self.patterns.extract(editor, text, found);
            event.edits.is_raw_used |= self.source == Name::RAW && !found.is_empty();
            self.patterns.add_to(editor, event, found, self.overwrites);
        });
    }
}
