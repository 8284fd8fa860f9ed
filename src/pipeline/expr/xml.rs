//! `C.Text.parseXml` and `C.Text.parseWinEvent`, which give XML the shape that Cribl's pipelines expect.

use bumpalo::collections::Vec;

use super::arguments::Arguments;
use super::value::Val;
use crate::parse::xml::{Tree, decode};

/// An element's own text, beside its attributes or children.
const TEXT_NAME: &str = "_value";

/// `(text, keeps_attributes = true, keeps_metadata, blanks = [])`.
pub fn parse(call: Arguments<'_>) -> Option<Val<'_>> {
    let blanks = call.value(3).items(call.arena).unwrap_or_default();
    read(call, call.optional(1).is_none_or(Val::is_truthy), false, blanks)
}

/// `(text, blanks = ['-'])`.
pub fn parse_windows_event(call: Arguments<'_>) -> Option<Val<'_>> {
    read(call, true, true, call.value(1).items(call.arena).unwrap_or(&[Val::Str("-")]))
}

fn read<'a>(
    call: Arguments<'a>,
    keeps_attributes: bool,
    names_data: bool,
    blanks: &'a [Val<'a>],
) -> Option<Val<'a>> {
    let (text, mut tree) = (call.string()?.trim_ascii(), Tree::default());
    tree.read(text.as_bytes(), 0, false).ok()?;
    tree.link_repeats(text.as_bytes(), 0);
    let document = Document { call, text, tree, keeps_attributes, names_data, blanks };
    Some(Val::Object(call.arena.alloc([(document.name(0), document.value(0)?)])))
}

struct Document<'a> {
    call: Arguments<'a>,
    text: &'a str,
    tree: Tree,
    keeps_attributes: bool,
    /// `<Data Name="a">1</Data>` is the member `a` of `Data`.
    names_data: bool,
    /// Texts that stand for no value.
    blanks: &'a [Val<'a>],
}

impl<'a> Document<'a> {
    fn name(&self, index: usize) -> &'a str {
        Some(&self.text[self.tree.nodes[index].name.range()])
            .filter(|name| !name.is_empty())
            .unwrap_or(TEXT_NAME)
    }

    fn text(&self, index: usize) -> Option<&'a str> {
        let mut decoded = Vec::new_in(self.call.arena);
        decode(&self.text.as_bytes()[self.tree.nodes[index].content.range()], |piece| {
            decoded.extend_from_slice(piece)
        });
        let text = str::from_utf8(decoded.into_bump_slice()).ok()?.trim_ascii();
        (!text.is_empty() && self.blanks.iter().all(|blank| blank.as_str() != Some(text))).then_some(text)
    }

    fn value(&self, index: usize) -> Option<Val<'a>> {
        let nodes = &self.tree.nodes;
        let is_shown = |child: &usize| self.keeps_attributes || !nodes[*child].is_attribute;
        if !nodes[index].has_elements
            && !self.tree.children(index).any(|child| nodes[child].is_attribute && is_shown(&child))
        {
            return self.text(index).map(Val::Str);
        }
        let firsts = self.tree.children(index).filter(is_shown).filter(|child| !nodes[*child].is_repeat);
        self.object(firsts.filter_map(|first| Some((self.name(first), self.all_like(first)?))))
    }

    /// The siblings that share a name with `first`.
    fn all_like(&self, first: usize) -> Option<Val<'a>> {
        let next = |index: &usize| Some(self.tree.nodes[*index].next_same as usize).filter(|next| *next > 0);
        let all = std::iter::successors(Some(first), next);
        let key =
            |index: usize| self.text(self.tree.children(index).find(|child| self.name(*child) == "Name")?);
        if self.names_data && self.name(first) == "Data" && all.clone().all(|index| key(index).is_some()) {
            return self.object(all.filter_map(|index| Some((key(index)?, Val::Str(self.text(index)?)))));
        }
        if next(&first).is_none() {
            return self.value(first);
        }
        let items = Vec::from_iter_in(all.filter_map(|index| self.value(index)), self.call.arena);
        (!items.is_empty()).then(|| Val::Array(items.into_bump_slice()))
    }

    fn object(&self, members: impl Iterator<Item = (&'a str, Val<'a>)>) -> Option<Val<'a>> {
        let members = Vec::from_iter_in(members, self.call.arena);
        (!members.is_empty()).then(|| Val::Object(members.into_bump_slice()))
    }
}
