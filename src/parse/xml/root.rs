//! Tells a document's root, whose children are the records, from an element that is one record. XML does not mark the
//! difference, so this goes by names and shape. `docs/xml.md` gives the rule.

use super::extent::{Ending, element_end};
use super::tags::{Tag, TagKind, Tags, ends_line, is_namespace, local, skip_space};
use crate::limits;

const ROOT_NAMES: [&str; 4] = ["events", "logs", "records", "entries"];
const LIKELY_ROOT_NAMES: [&str; 2] = ["log", "root"];
const PLURAL_ENDINGS: [&str; 5] = ["s", "es", "list", "set", "collection"];
/// A root that is still open is believed after this many children.
const SURE_CHILDREN: usize = 16;
/// The search gives up after so many broken children, which keeps it linear.
const BROKEN_CHILDREN: usize = 3;

pub enum Verdict {
    Record,
    /// It takes the text up to here to see that.
    Root(usize),
    /// It takes more text to tell.
    Open,
}

/// Whether the tag has an attribute that says something about the records, and not only about their format.
pub fn has_own_attributes(text: &[u8], tag: Tag) -> bool {
    tag.attributes(text).flatten().map(|attribute| attribute.key.0.as_bytes()).any(|name| {
        !(is_namespace(name) || name.starts_with(b"xsi:") || name.eq_ignore_ascii_case(b"version"))
    })
}

fn is_among(name: &[u8], names: &[&str]) -> bool {
    names.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(name))
}

fn is_plural_of(root: &[u8], child: &[u8]) -> bool {
    let ending =
        |stem: &[u8]| root.split_at_checked(stem.len()).filter(|(start, _)| start.eq_ignore_ascii_case(stem));
    ending(child).is_some_and(|(_, ending)| is_among(ending, &PLURAL_ENDINGS))
        || child.strip_suffix(b"y").and_then(ending).is_some_and(|(_, ending)| ending == b"ies")
        || root.strip_prefix(b"ArrayOf") == Some(child)
        // Java's XMLFormatter.
        || root == b"log" && child == b"record"
}

/// `is_declared` says that a declaration stands before the tag. Unless `is_whole`, the text may go on.
pub fn judge(tags: &mut Tags, root: Tag, is_declared: bool, is_whole: bool) -> Verdict {
    let text = tags.text;
    let name = local(root.name(text));
    if name == b"Event" {
        return Verdict::Record;
    }
    let (is_named, may_be_root) =
        (is_among(name, &ROOT_NAMES), is_declared || !has_own_attributes(text, root));
    if root.kind == TagKind::Empty {
        return if is_named { Verdict::Root(root.end) } else { Verdict::Record };
    }
    let is_likely = may_be_root && (ends_line(text, root.end) || is_among(name, &LIKELY_ROOT_NAMES));
    let (mut at, mut count, mut broken) = (root.end, 0, 0);
    let (mut earlier, mut has_repeat, mut has_plain) = ([None; 2], false, false);
    loop {
        at = skip_space(text, at);
        let child = match tags.starting_at(at) {
            Some(tag) if tag.kind == TagKind::Aside => {
                at = tag.end;
                continue;
            }
            Some(tag) if tag.opens() && tag.name(text) != root.name(text) => tag,
            Some(Tag { kind: TagKind::Unclosed, .. }) if !is_whole => return Verdict::Open,
            None if at == text.len() && !is_whole => return Verdict::Open,
            last => {
                let is_over = last
                    .map_or(at == text.len(), |tag| matches!(tag.kind, TagKind::End | TagKind::Declaration));
                let is_root = is_over
                    && (count == 0 && is_named || (is_likely || is_declared) && has_repeat && !has_plain);
                return if is_root { Verdict::Root(last.map_or(at, |tag| tag.end)) } else { Verdict::Record };
            }
        };
        let (own, inner) = (local(child.name(text)), tags.starting_at(skip_space(text, child.end)));
        let inner = inner.filter(|inner| inner.opens() && child.kind == TagKind::Start);
        let has_fields = child.has_attributes(text) || inner.is_some();
        let is_windows = own == b"Event" && inner.is_some_and(|inner| inner.name(text) == b"System");
        if count == 0 && has_fields && (is_windows || is_named || may_be_root && is_plural_of(name, own)) {
            return Verdict::Root(inner.unwrap_or(child).end);
        }
        let (end, ending) = element_end(tags, child, true);
        if ending == Ending::Open && !is_whole {
            return Verdict::Open;
        }
        has_plain |= !has_fields;
        has_repeat |= has_fields && earlier.contains(&Some(own));
        earlier = [earlier[0].or(Some(own)), Some(own)];
        (at, count, broken) = (end, count + 1, broken + usize::from(ending != Ending::Closed));
        let is_large = end - root.start > limits::CELL_BYTES;
        let is_sure = is_declared && !has_own_attributes(text, root)
            || (is_likely || is_declared) && count >= SURE_CHILDREN;
        if has_repeat && (is_large || !has_plain && is_sure) {
            return Verdict::Root(end);
        }
        if broken > BROKEN_CHILDREN {
            return Verdict::Record;
        }
    }
}
