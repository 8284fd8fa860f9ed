//! Checks one record and lists its elements, attributes and texts. The list is reused, and points into the record.

use std::ops::Range;

use super::detect::may_start;
use super::tags::{Tag, TagKind, Tags, is_namespace, name_len, trim_end};
use crate::limits;

/// The name of an element's own text, where it also has attributes or children.
const TEXT_NAME: &[u8] = b"text";

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("not XML: it does not start with an element")]
    NoElement,
    #[error("XML is cut off")]
    CutOff,
    #[error("XML has a `<` that starts no valid tag")]
    BadTag,
    #[error("XML has an attribute that is not `name=\"value\"`")]
    BadAttribute,
    #[error("XML has an end tag that does not match the open element")]
    WrongEndTag,
    #[error("XML has text after its element")]
    TrailingText,
    #[error("XML is nested deeper than {} levels", limits::NESTING_DEPTH)]
    TooDeep,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Malformed {
    pub problem: Problem,
    pub at: u32,
}

impl Problem {
    pub(super) fn at(self, at: usize) -> Malformed {
        Malformed { problem: self, at: at as u32 }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Span(u32, u32);

impl Span {
    fn of(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }

    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

#[derive(Clone, Copy, Default)]
pub struct Node {
    /// Empty for a text.
    pub name: Span,
    /// An attribute's value, or all between an element's tags.
    pub content: Span,
    /// The index after its last descendant.
    pub end: u32,
    /// The next sibling of the same name, or 0. [`Tree::link_repeats`] sets this and the next.
    pub next_same: u32,
    pub is_repeat: bool,
    pub is_attribute: bool,
    pub has_elements: bool,
}

impl Node {
    pub fn name(self, source: &[u8]) -> &[u8] {
        if self.name.0 == self.name.1 { TEXT_NAME } else { &source[self.name.range()] }
    }
}

#[derive(Default)]
pub struct Tree {
    /// In the order of the text. The first is the record's own element.
    pub nodes: Vec<Node>,
    /// The open elements while it is read, and then siblings while they are sorted.
    indexes: Vec<u32>,
    /// Each value is to be given as its span in the record, such as `12-15`.
    pub is_locating: bool,
}

impl Tree {
    /// Reads the element that fills `text` from `start` on. With `is_tag_alone`, a start tag is all there is of it.
    pub fn read(&mut self, text: &[u8], start: usize, is_tag_alone: bool) -> Result<(), Malformed> {
        self.indexes.clear();
        self.nodes.clear();
        self.nodes.shrink_to(limits::WORKER_SCRATCH_BYTES / size_of::<Node>());
        let mut tags = Tags::new(text);
        let mut at = tags.skip_prolog(start);
        let Some(first) = tags.starting_at(at).filter(|tag| tag.opens() || tag.kind == TagKind::Unclosed)
        else {
            return Err(if may_start(&text[at..]) { Problem::BadTag } else { Problem::NoElement }.at(at));
        };
        let (mut tag, mut run_start, mut has_text) = (first, at, false);
        loop {
            has_text =
                has_text || tag.kind == TagKind::Cdata || !text[at..tag.start].trim_ascii_start().is_empty();
            at = tag.end;
            match tag.kind {
                TagKind::Start | TagKind::Empty => {
                    self.add_text(run_start..tag.start, has_text);
                    self.open(text, tag)?;
                    if tag.kind == TagKind::Empty || is_tag_alone {
                        self.close(at..at, false);
                    }
                }
                TagKind::End if self.innermost().name(text) == tag.name(text) => {
                    self.close(run_start..tag.start, has_text)
                }
                TagKind::End => return Err(Problem::WrongEndTag.at(tag.start)),
                TagKind::Unclosed => return Err(Problem::CutOff.at(text.len())),
                TagKind::Stray | TagKind::Declaration => return Err(Problem::BadTag.at(tag.start)),
                TagKind::Cdata | TagKind::Aside => {}
            }
            if self.indexes.is_empty() {
                let end = tags.skip_prolog(at);
                let is_over = trim_end(&text[end..]).is_empty();
                return if is_over { Ok(()) } else { Err(Problem::TrailingText.at(end)) };
            }
            if !matches!(tag.kind, TagKind::Cdata | TagKind::Aside) {
                (run_start, has_text) = (at, false);
            }
            tag = tags.next(at).ok_or(Problem::CutOff.at(text.len()))?;
        }
    }

    fn innermost(&mut self) -> &mut Node {
        &mut self.nodes[*self.indexes.last().expect("an element is open") as usize]
    }

    fn add(&mut self, node: Node) {
        self.nodes.push(Node { end: self.nodes.len() as u32 + 1, ..node });
    }

    fn add_text(&mut self, run: Range<usize>, has_text: bool) {
        if has_text {
            self.add(Node { content: Span::of(run), ..Node::default() });
        }
    }

    fn open(&mut self, text: &[u8], tag: Tag) -> Result<(), Malformed> {
        match self.indexes.len() {
            0 => {}
            limits::NESTING_DEPTH => return Err(Problem::TooDeep.at(tag.start)),
            _ => self.innermost().has_elements = true,
        }
        self.indexes.push(self.nodes.len() as u32);
        self.add(Node {
            name: Span::of(tag.name_span()),
            content: Span::of(tag.end..tag.end),
            ..Node::default()
        });
        if tag.name_span().end + 1 == tag.end {
            return Ok(());
        }
        let span = |part: &str| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            Span::of(start..start + part.len())
        };
        for attribute in tag.attributes(text) {
            let attribute = attribute.ok().filter(|own| name_len(own.key.0.as_bytes()) == own.key.0.len());
            let attribute = attribute.ok_or(Problem::BadAttribute.at(tag.start))?;
            if !is_namespace(attribute.key.0.as_bytes()) {
                let (name, content) = (span(attribute.key.0), span(&attribute.value));
                self.add(Node { name, content, is_attribute: true, ..Node::default() });
            }
        }
        Ok(())
    }

    /// `run` is the text since the last tag.
    fn close(&mut self, run: Range<usize>, has_text: bool) {
        let index = self.indexes.pop().expect("an element is open") as usize;
        self.add_text(run.clone(), has_text && self.nodes.len() > index + 1);
        let end = self.nodes.len() as u32;
        let node = &mut self.nodes[index];
        (node.content.1, node.end) = (run.end as u32, end);
    }

    pub fn is_leaf(&self, index: usize) -> bool {
        self.nodes[index].end as usize == index + 1
    }

    /// The indexes of its attributes, texts and elements.
    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let end = self.nodes[index].end as usize;
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(index + 1), move |child| within(self.nodes[*child].end as usize))
    }

    /// Chains the siblings that share a name, under the element at `index` and all inside it.
    pub fn link_repeats(&mut self, source: &[u8], index: usize) {
        let mut siblings = std::mem::take(&mut self.indexes);
        for parent in index..self.nodes[index].end as usize {
            siblings.clear();
            siblings.extend(self.children(parent).map(|child| child as u32));
            let nodes = &mut self.nodes;
            siblings.sort_unstable_by_key(|child| {
                let name = nodes[*child as usize].name(source);
                (name.len(), name, *child)
            });
            for &[first, next] in siblings.array_windows() {
                if nodes[first as usize].name(source) == nodes[next as usize].name(source) {
                    nodes[first as usize].next_same = next;
                    nodes[next as usize].is_repeat = true;
                }
            }
        }
        self.indexes = siblings;
    }
}
