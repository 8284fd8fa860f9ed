//! Makes an event of an element. Its attributes and children are the fields, and what they nest is written as JSON.

use std::io::Write;
use std::ops::Range;

use super::detect::{is_meant, looks_like_record, may_start};
use super::text::{decode, is_plain};
use super::tree::{Node, Problem, Tree};
use crate::event::{Datatype, Kind, Value, close_json, write_json_string};
use crate::limits;
use crate::parse::fault::Fault;
use crate::parse::parsing::Parsing;

/// Holds the name of the record's own element.
const ELEMENT_FIELD: &[u8] = b"xmlElement";

impl Parsing<'_> {
    /// For `parser: xml`, which also reads behind a syslog header.
    pub fn named_xml(&mut self, span: Range<usize>) -> Result<Datatype, Fault> {
        let start = match may_start(self.source[span.clone()].trim_ascii_start()) {
            true => span.start,
            false => self.after_firm_header(span.clone()),
        };
        let header = self.first..self.event.fields.len();
        let datatype = self.xml(start..span.end, false)?;
        self.make_way(header, "syslog");
        Ok(datatype)
    }

    /// For a record of `auto` that starts as XML may.
    #[inline(never)]
    pub fn guess_xml(&mut self, span: Range<usize>) -> Option<Result<Datatype, Fault>> {
        let text = &self.source[span.clone()];
        match looks_like_record(text).then(|| self.attempt(|parsing| parsing.xml(span, false)))? {
            Err(Fault::Xml(malformed))
                if malformed.problem == Problem::TrailingText && !text.ends_with(b">") =>
            {
                None
            }
            Err(_) if !is_meant(text) => None,
            read => Some(read),
        }
    }

    /// See [`Tree::read`].
    pub fn xml(&mut self, span: Range<usize>, is_tag_alone: bool) -> Result<Datatype, Fault> {
        let (mut tree, first) = (std::mem::take(&mut self.cache.xml), self.event.fields.len());
        let read = tree
            .read(&self.source[..span.end], span.start, is_tag_alone)
            .map_err(Fault::Xml)
            .and_then(|()| {
                if self.is_windows_event(&tree) {
                    return self.windows_event(&mut tree);
                }
                self.members(&mut tree, 0)?;
                self.name_of_element(&tree, 0, ELEMENT_FIELD);
                Ok(())
            });
        self.cache.xml = tree;
        self.number_repeats(first);
        read.map(|()| Datatype::Xml)
    }

    pub(super) fn name_of_element(&mut self, tree: &Tree, index: usize, field: &[u8]) {
        let value = self.xml_text(tree, tree.nodes[index].name.range(), Kind::Text);
        self.push_as(field, value);
    }

    pub(super) fn push_as(&mut self, name: &[u8], value: Value) {
        let slot = self.slot(name);
        self.push(slot, value);
    }

    /// Makes a field of each name inside an element, or of its text if it has nothing else.
    pub(super) fn members(&mut self, tree: &mut Tree, index: usize) -> Result<(), Fault> {
        let source = self.source;
        if tree.is_leaf(index) && !source[tree.nodes[index].content.range()].trim_ascii().is_empty() {
            let value = self.node_value(tree, index)?;
            self.push_as(Node::default().name(source), value);
        }
        tree.link_repeats(source, index);
        for child in tree.children(index).filter(|child| !tree.nodes[*child].is_repeat) {
            let value = self.node_value(tree, child)?;
            self.push_as(tree.nodes[child].name(source), value);
        }
        Ok(())
    }

    /// Of a node whose repeats are linked, and of those.
    pub(super) fn node_value(&mut self, tree: &Tree, index: usize) -> Result<Value, Fault> {
        let node = tree.nodes[index];
        if tree.is_leaf(index) && node.next_same == 0 {
            return Ok(self.xml_text(tree, unindented(self.source, node), Kind::Untyped));
        }
        self.cache.draft.clear();
        JsonWriter { tree, source: self.source, out: &mut self.cache.draft }.member(index, 1)?;
        Ok(Value { kind: Kind::Json, ..self.scanner.store.scratch.add(&self.cache.draft) })
    }

    /// `kind` is for a text that needs no decoding.
    #[inline]
    pub(super) fn xml_text(&mut self, tree: &Tree, span: Range<usize>, kind: Kind) -> Value {
        if tree.is_locating {
            return self.store().build(&[], kind, |_, out| _ = write!(out, "{}-{}", span.start, span.end));
        }
        let (spelt, scratch) = (&self.source[span.clone()], &mut self.scanner.store.scratch);
        if is_plain(spelt) {
            return Value::new(kind, span.start, span.end);
        }
        let start = scratch.used;
        decode(spelt, |piece| scratch.push(piece));
        scratch.since(start)
    }
}

/// A node's text. One that stands on lines of its own loses the space around it.
fn unindented(source: &[u8], node: Node) -> Range<usize> {
    let span = node.content.range();
    let text = &source[span.clone()];
    let (start, end) = (text.len() - text.trim_ascii_start().len(), text.trim_ascii_end().len());
    match !node.is_attribute && text[..start].contains(&b'\n') && text[end..].contains(&b'\n') {
        true => span.start + start..span.start + end.max(start),
        false => span,
    }
}

struct JsonWriter<'a> {
    tree: &'a Tree,
    source: &'a [u8],
    out: &'a mut Vec<u8>,
}

impl JsonWriter<'_> {
    /// A node, or an array of it and its repeats. `depth` counts the objects and arrays around it.
    fn member(&mut self, mut index: usize, depth: usize) -> Result<(), Fault> {
        if self.tree.nodes[index].next_same == 0 {
            return self.node(index, depth);
        }
        self.open(b'[', index, depth)?;
        while index != 0 {
            self.node(index, depth + 1)?;
            self.out.push(b',');
            index = self.tree.nodes[index].next_same as usize;
        }
        close_json(b']', self.out);
        Ok(())
    }

    fn node(&mut self, index: usize, depth: usize) -> Result<(), Fault> {
        let tree = self.tree;
        if tree.is_leaf(index) {
            self.string(unindented(self.source, tree.nodes[index]));
            return Ok(());
        }
        self.open(b'{', index, depth)?;
        for child in tree.children(index).filter(|child| !tree.nodes[*child].is_repeat) {
            write_json_string(tree.nodes[child].name(self.source), self.out);
            self.out.push(b':');
            self.member(child, depth + 1)?;
            self.out.push(b',');
        }
        close_json(b'}', self.out);
        Ok(())
    }

    fn open(&mut self, bracket: u8, index: usize, depth: usize) -> Result<(), Fault> {
        if depth >= limits::NESTING_DEPTH {
            return Err(Fault::Xml(Problem::TooDeep.at(self.tree.nodes[index].content.range().start)));
        }
        self.out.push(bracket);
        Ok(())
    }

    fn string(&mut self, span: Range<usize>) {
        if self.tree.is_locating {
            _ = write!(self.out, "\"{}-{}\"", span.start, span.end);
            return;
        }
        self.out.push(b'"');
        decode(&self.source[span], |piece| {
            // The quote that opens the piece takes the place of the last byte, which is then put back.
            let last = self.out.pop().expect("there is a quote");
            let start = self.out.len();
            write_json_string(piece, self.out);
            self.out[start] = last;
            self.out.pop();
        });
        self.out.push(b'"');
    }
}
