//! Windows events, as flat fields. The names are those of Sentinel's tables where it has one. What the system says
//! comes first, so that it keeps its name if the event's data has the same.

use std::io::Write;

use super::tags::local;
use super::text::{decode, is_plain};
use super::tree::Tree;
use crate::event::{Kind, Slot, Value};
use crate::parse::fault::Fault;
use crate::parse::parsing::Parsing;

const TIME_FIELD: &[u8] = b"TimeCreated";

/// The field for an attribute of one of `System`'s children, if that is not the attribute's own name.
fn system_name(element: &[u8], attribute: &[u8]) -> Option<&'static [u8]> {
    Some(match (element, attribute) {
        (b"Provider", b"Name") => b"Provider",
        (b"Provider", b"Guid") => b"ProviderGuid",
        (b"TimeCreated", b"SystemTime") => TIME_FIELD,
        (b"Execution", b"ProcessID") => b"SystemProcessId",
        (b"Execution", b"ThreadID") => b"SystemThreadId",
        (b"Security", b"UserID" | b"UserId") => b"SystemUserId",
        _ => return None,
    })
}

/// `RenderingInfo` has words for what `System` has as numbers.
fn rendered_name(element: &[u8]) -> &[u8] {
    match element {
        b"Level" => b"EventLevelName",
        b"Task" => b"TaskName",
        b"Opcode" => b"OpcodeName",
        b"Channel" => b"ChannelDisplayName",
        b"Provider" | b"Publisher" => b"ProviderDisplayName",
        b"Keywords" => b"KeywordNames",
        other => other,
    }
}

impl<'a> Parsing<'a> {
    fn node_name(&self, tree: &Tree, index: usize) -> &'a [u8] {
        tree.nodes[index].name(self.source)
    }

    fn child_called(&self, tree: &Tree, parent: usize, name: &[u8]) -> Option<usize> {
        tree.children(parent).find(|child| local(self.node_name(tree, *child)) == name)
    }

    pub(super) fn is_windows_event(&self, tree: &Tree) -> bool {
        local(self.node_name(tree, 0)) == b"Event"
            && self
                .child_called(tree, 0, b"System")
                .is_some_and(|system| self.child_called(tree, system, b"EventID").is_some())
    }

    pub(super) fn windows_event(&mut self, tree: &mut Tree) -> Result<(), Fault> {
        let [system, rendering] =
            [&b"System"[..], b"RenderingInfo"].map(|name| self.child_called(tree, 0, name));
        system.map(|system| self.each_child(tree, system, Self::system_part)).transpose()?;
        rendering.map(|rendering| self.each_child(tree, rendering, Self::rendered_part)).transpose()?;
        self.each_child(tree, 0, |parsing, tree, part| match local(parsing.node_name(tree, part)) {
            _ if [system, rendering].contains(&Some(part)) => Ok(()),
            b"EventData" if !tree.is_leaf(part) => parsing.event_data(tree, part),
            b"UserData" if !tree.is_leaf(part) => parsing.each_child(tree, part, Self::user_data),
            _ if parsing.is_blank(tree, part) => Ok(()),
            name => parsing.whole(tree, part, name, Kind::Untyped),
        })
    }

    fn each_child(
        &mut self,
        tree: &mut Tree,
        parent: usize,
        mut read: impl FnMut(&mut Self, &mut Tree, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut child = parent + 1;
        while child < tree.nodes[parent].end as usize {
            read(self, tree, child)?;
            child = tree.nodes[child].end as usize;
        }
        Ok(())
    }

    fn is_blank(&self, tree: &Tree, index: usize) -> bool {
        tree.is_leaf(index) && self.source[tree.nodes[index].content.range()].trim_ascii().is_empty()
    }

    /// Makes one field of a node.
    fn whole(&mut self, tree: &mut Tree, index: usize, name: &[u8], kind: Kind) -> Result<(), Fault> {
        let value =
            if tree.is_leaf(index) { self.exact_text(tree, index, kind) } else { self.nested(tree, index)? };
        self.push_as(name, value);
        Ok(())
    }

    fn nested(&mut self, tree: &mut Tree, index: usize) -> Result<Value, Fault> {
        tree.link_repeats(self.source, index);
        self.node_value(tree, index)
    }

    /// Space is part of a value here, unless it is all that an empty element got when it was laid out.
    fn exact_text(&mut self, tree: &Tree, index: usize, kind: Kind) -> Value {
        let mut span = tree.nodes[index].content.range();
        let text = &self.source[span.clone()];
        if text.trim_ascii_start().is_empty() && text.contains(&b'\n') {
            span.end = span.start;
        }
        self.xml_text(tree, span, kind)
    }

    fn system_part(&mut self, tree: &mut Tree, part: usize) -> Result<(), Fault> {
        let element = local(self.node_name(tree, part));
        if self.is_blank(tree, part) {
            return Ok(());
        }
        if tree.is_leaf(part) || tree.nodes[part].has_elements {
            return self.whole(tree, part, element, Kind::Untyped);
        }
        for child in
            tree.children(part).filter(|child| !self.source[tree.nodes[*child].content.range()].is_empty())
        {
            let (own, value) = (self.node_name(tree, child), self.exact_text(tree, child, Kind::Untyped));
            let name = if tree.nodes[child].is_attribute {
                system_name(element, own).unwrap_or(own)
            } else {
                element
            };
            self.push_as(name, value);
            if name == TIME_FIELD {
                self.event.stamp = Some(self.in_utc(value));
            }
        }
        Ok(())
    }

    /// `SystemTime` is in UTC, though some tools leave out the `Z`.
    fn in_utc(&mut self, time: Value) -> Value {
        let has_zone = |clock: &[u8]| clock.iter().any(|byte| !matches!(byte, b'.' | b'0'..=b'9'));
        match self.scanner.store.text(self.source).bytes(time).get("2026-01-01T00:00:00".len()..) {
            Some(rest) if !has_zone(rest) => {
                self.scanner.store.build(self.source, Kind::Untyped, |text, out| {
                    out.extend(text.bytes(time).iter().chain(b"Z"));
                })
            }
            _ => time,
        }
    }

    fn rendered_part(&mut self, tree: &mut Tree, part: usize) -> Result<(), Fault> {
        let element = local(self.node_name(tree, part));
        if self.is_blank(tree, part) {
            return Ok(());
        }
        if element != b"Keywords"
            || !tree.children(part).all(|child| tree.is_leaf(child))
            || tree.is_leaf(part)
        {
            return self.whole(tree, part, rendered_name(element), Kind::Text);
        }
        // An array even of one, so that its column has one type.
        let first = self.event.fields.len();
        for child in tree.children(part) {
            let value = self.exact_text(tree, child, Kind::Text);
            self.push(Slot::ROOT, value);
        }
        let words = &self.event.fields[first..];
        let list = self
            .scanner
            .store
            .build(self.source, Kind::Json, |text, out| text.write_members(Kind::Array, words, out));
        self.event.fields.truncate(first);
        self.push_as(rendered_name(element), list);
        Ok(())
    }

    fn event_data(&mut self, tree: &mut Tree, data: usize) -> Result<(), Fault> {
        let mut position = 0;
        self.each_child(tree, data, |parsing, tree, item| {
            let (node, element) = (tree.nodes[item], local(parsing.node_name(tree, item)));
            match element {
                b"Name" if node.is_attribute => {
                    return parsing.whole(tree, item, b"EventDataName", Kind::Text);
                }
                b"Binary" if parsing.is_blank(tree, item) => return Ok(()),
                b"Data" | b"ComplexData" if !node.is_attribute => position += 1,
                _ => return parsing.whole(tree, item, element, Kind::Text),
            }
            let mut attributes = tree.children(item).filter(|child| tree.nodes[*child].is_attribute);
            let (label, has_more) = (attributes.next(), attributes.next().is_some());
            drop(attributes);
            let is_name = |label: &usize| parsing.node_name(tree, *label) == b"Name";
            let is_nested = node.has_elements || has_more || label.is_some_and(|label| !is_name(&label));
            let name = label
                .filter(is_name)
                .map_or(&[][..], |label| &parsing.source[tree.nodes[label].content.range()]);
            // The same position holds anything from one event to the next, so it is text whatever it looks like.
            let kind = if name.is_empty() || name.starts_with(b"param") { Kind::Text } else { Kind::Untyped };
            let value =
                if is_nested { parsing.nested(tree, item)? } else { parsing.exact_text(tree, item, kind) };
            let slot = parsing.data_slot(name, position);
            parsing.push(slot, value);
            Ok(())
        })
    }

    /// Data with no name is called as Windows itself calls it elsewhere: `param1` and so on.
    fn data_slot(&mut self, spelt: &[u8], position: usize) -> Slot {
        if !spelt.is_empty() && is_plain(spelt) {
            return self.slot(spelt);
        }
        let name = &mut self.cache.draft;
        name.clear();
        decode(spelt, |piece| name.extend_from_slice(piece));
        if name.is_empty() {
            _ = write!(name, "param{position}");
        }
        self.scanner.store.names.slot(Slot::ROOT, name)
    }

    /// `UserData` holds one element of the provider's own, whose members are the data.
    fn user_data(&mut self, tree: &mut Tree, inner: usize) -> Result<(), Fault> {
        if tree.is_leaf(inner) {
            return self.whole(tree, inner, self.node_name(tree, inner), Kind::Untyped);
        }
        self.name_of_element(tree, inner, b"UserDataName");
        self.members(tree, inner)
    }
}
