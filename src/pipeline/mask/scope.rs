//! Which values a mask's `fields` choose, in the event and in JSON text alike.

use std::ops::Range;

use super::document::Document;
use crate::event::Slot;
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::selector::Selector;

/// Where a value is, both as `items.0.id` and as `items.id`. A secret is masked under either.
#[derive(Clone, Copy, PartialEq)]
pub struct Path {
    indexed: Slot,
    plain: Slot,
}

impl Path {
    pub const ROOT: Path = Path::of(Slot::ROOT);

    pub const fn of(slot: Slot) -> Self {
        Self { indexed: slot, plain: slot }
    }

    pub fn member(self, editor: &mut Editor, name: &str) -> Self {
        let names = &mut editor.store().names;
        let indexed = names.slot(self.indexed, name.as_bytes());
        let plain =
            if self.plain == self.indexed { indexed } else { names.slot(self.plain, name.as_bytes()) };
        Self { indexed, plain }
    }

    /// The same for a member that has a slot already.
    pub fn field(self, editor: &mut Editor, slot: Slot) -> Self {
        if self == Self::ROOT {
            return Self::of(slot);
        }
        let names = &mut editor.store().names;
        Self { indexed: names.moved(slot, self.indexed), plain: names.moved(slot, self.plain) }
    }

    pub fn item(self, editor: &mut Editor, index: usize) -> Self {
        let indexed = editor.store().names.slot(self.indexed, itoa::Buffer::new().format(index).as_bytes());
        Self { indexed, ..self }
    }
}

pub struct Scope {
    /// `None` for every field.
    selector: Option<Selector>,
    /// A pattern starts with `!`, which a path without its indexes might get round.
    has_exceptions: bool,
}

impl Scope {
    pub const ALL: Scope = Scope { selector: None, has_exceptions: false };

    pub fn new(compiler: &mut Compiler, fields: Option<&[String]>) -> Self {
        let fields = fields.filter(|fields| *fields != ["*"]);
        let has_exceptions = fields.unwrap_or_default().iter().any(|pattern| pattern.starts_with('!'));
        Self { selector: fields.map(|fields| compiler.selector(fields)), has_exceptions }
    }

    pub fn is_all(&self) -> bool {
        self.selector.is_none()
    }

    #[inline]
    pub fn selects(&self, editor: &mut Editor, Path { indexed, plain }: Path) -> bool {
        self.selector.as_ref().is_none_or(|selector| {
            indexed != Slot::ROOT && selector.selects(editor, indexed)
                || plain != indexed && !self.has_exceptions && selector.selects(editor, plain)
        })
    }

    /// Selects the values of XML. `places` is the JSON of its fields, with each value's span in its place.
    pub fn select_xml(
        &self,
        editor: &mut Editor,
        xml: &mut Document,
        places: &mut Document,
        open: &mut Containers,
    ) {
        self.select_json(editor, places, 0..places.text.len(), Path::ROOT, open);
        for (index, _) in places.tokens.iter().enumerate().filter(|(_, own)| own.is_selected && !own.is_name)
        {
            let Some((start, end)) = places.value(index).split_once('-') else { continue };
            let (Ok(start), Ok(end)) = (start.parse(), end.parse()) else { continue };
            let tokens = xml.overlapped(&xml.decoded_range(start..end));
            xml.tokens[tokens].iter_mut().for_each(|token| token.is_selected |= !token.is_name);
        }
    }

    /// Selects tokens in a stretch of the document that is the JSON of the value at `path`. A name goes with the
    /// object that it is in.
    pub fn select_json(
        &self,
        editor: &mut Editor,
        document: &mut Document,
        spelt: Range<usize>,
        mut path: Path,
        open: &mut Containers,
    ) {
        let tokens = document.overlapped(&document.decoded_range(spelt.clone()));
        if self.is_all() {
            return document.tokens[tokens].iter_mut().for_each(|token| token.is_selected = true);
        }
        open.clear();
        let mut at = spelt.start;
        for index in tokens {
            let token = document.tokens[index];
            for byte in &document.text.as_bytes()[at..token.spelt.start()] {
                match byte {
                    b'{' | b'[' => open.push((path, (*byte == b'[').then_some(0))),
                    b'}' | b']' => _ = open.pop(),
                    _ => {}
                }
                if let (b'[' | b',', Some((array, Some(count)))) = (byte, open.last_mut()) {
                    path = array.item(editor, *count);
                    *count += 1;
                }
            }
            at = token.spelt.end();
            let owner = open.last().filter(|_| token.is_name).map_or(path, |(object, _)| *object);
            document.tokens[index].is_selected |= self.selects(editor, owner);
            if token.is_name {
                path = owner.member(editor, document.value(index));
            }
        }
    }
}

/// The objects and arrays around a token, each array with the number of its items so far.
pub type Containers = Vec<(Path, Option<usize>)>;
