//! The `pipelines` and `routes` blocks.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::functions::{Flatten, GeoIp, Lookup, Numerify, RegexExtract, RenameAll, Timestamp, Unroll};
use super::node::{Content, Node};
use super::pairs::Pairs;
use super::volume::{Aggregate, DynamicSampling, Suppress};
use super::{Error, Parser, on};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    /// What sources, routes and targets call it.
    pub name: String,
    /// A note for people.
    #[serde(default)]
    pub description: String,
    /// Run in order. Each has the key of one function.
    #[serde(default)]
    pub functions: Vec<Function>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// For messages.
    #[serde(default)]
    pub name: String,
    /// A note for people.
    #[serde(default)]
    pub description: String,
    /// An expression that is true for the events that it takes. Every event if unset.
    pub filter: Option<String>,
    /// Run on the events that it takes.
    #[serde(default)]
    pub pipelines: Vec<String>,
    /// Every target if unset.
    pub targets: Option<Vec<String>>,
    /// Beats any table that the sender or the event names.
    pub table: Option<String>,
    /// In place of `table`: ASIM tables and products, or `asim` and `products` for all. It takes the events that
    /// suit one, and sends each to its ASIM table and to its product's.
    #[serde(default)]
    pub tables: Vec<String>,
    /// If false, it takes a copy, and the later routes are tried too.
    #[serde(default = "on", rename = "final")]
    pub is_final: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// An expression that is true for the events that it works on. Every event if unset.
    pub filter: Option<String>,
    /// A note for people.
    #[serde(default)]
    pub description: String,
    /// An event that passes the filter skips the rest of the pipeline.
    #[serde(default, rename = "final")]
    pub is_final: bool,
    /// Leaves it out.
    #[serde(default)]
    pub disabled: bool,
    #[serde(rename = "function")]
    pub action: Action,
}

impl Function {
    /// The named parser that it runs.
    pub fn library(&self) -> Option<&str> {
        if let Action::Parser(parser) = &self.action { parser.library.as_deref() } else { None }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Reads fields from a text, or writes them as one.
    Parser(Box<ParserFunction>),
    /// Sets and removes fields.
    Eval {
        /// Each field to set, and its expression.
        #[serde(default)]
        add: Pairs,
        /// The same, after `add`, for fields that are missing, null or empty.
        #[serde(default)]
        defaults: Pairs,
        /// Patterns for the fields that stay. It beats `remove`.
        #[serde(default)]
        keep: Vec<String>,
        /// Patterns for the fields that go.
        #[serde(default)]
        remove: Vec<String>,
    },
    /// Drops the event.
    Drop {},
    /// Each field's old name, and its new one.
    Rename(Pairs),
    /// Gives every field the name that an expression makes of its old one.
    RenameAll(RenameAll),
    /// Replaces what regular expressions match.
    Mask(Mask),
    /// Adds a field for each named group.
    RegexExtract(RegexExtract),
    /// Sets `_time`.
    Timestamp(Timestamp),
    /// Makes numbers of the texts that are one.
    Numerify(Numerify),
    /// Adds the columns of a row of a CSV file.
    Lookup(Lookup),
    /// Adds what a MaxMind database knows of an address.
    Geoip(GeoIp),
    /// Makes top-level fields of what objects and arrays hold.
    Flatten(Flatten),
    /// Runs JavaScript. If that throws, the event becomes a dead letter.
    Code {
        /// Statements that change `__e`, which is the event.
        script: String,
    },
    /// Runs another pipeline, and then goes on.
    Chain {
        /// Its name.
        pipeline: String,
    },
    /// Lets copies of the event go on after it.
    Clone {
        /// For each copy, the fields to set and their expressions.
        copies: Vec<Pairs>,
    },
    /// Keeps some of the events.
    Sampling {
        /// One in this many is kept.
        rate: NonZeroU64,
    },
    /// Keeps fewer of a key's events the more it has had.
    DynamicSampling(DynamicSampling),
    /// Lets a few events of each key through in a period, and counts the repeats.
    Suppress(Suppress),
    /// Replaces events with a row for each group and window of time.
    Aggregate(Aggregate),
    /// Makes an event of each element of an array.
    Unroll(Unroll),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mask {
    /// Applied in order.
    pub rules: Vec<MaskRule>,
    /// Patterns for the fields and paths to mask. Every field if unset.
    pub fields: Option<Vec<String>>,
    /// If false, `_raw` stays as it is, in dead letters too.
    #[serde(default = "on")]
    pub raw: bool,
    /// Edits the text of each of `fields` on its own, as JavaScript's `replace` would.
    #[serde(default)]
    pub plain: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MaskRule {
    /// What to replace.
    pub regex: String,
    /// An expression, in which `g0` is the match and `g1` on are its groups.
    pub replace: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ParserFunction {
    /// Whether to read fields, write the text again with the chosen ones, or write the event's.
    pub mode: ParserMode,
    /// `type`, and the keys that an entry of `parsers` takes.
    pub settings: Option<Parser>,
    /// A named parser, in place of `type`.
    pub library: Option<String>,
    /// For the type `regex`: regular expressions with named groups.
    pub regex: Vec<String>,
    /// For the type `grok`: its patterns.
    pub pattern: Vec<String>,
    /// The field to read. `_raw` if unset, or for `serialize` the whole event.
    pub source_field: Option<String>,
    /// Gets the new fields or the text. The top level, or `source_field`, if unset.
    pub destination_field: Option<String>,
    /// Patterns for the only fields that stay.
    pub keep: Vec<String>,
    /// Patterns for the fields that go.
    pub remove: Vec<String>,
    /// An expression of `index`, `name` and `value` that is true for the fields that stay.
    pub fields_filter: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ParserMode {
    #[default]
    Extract,
    Reserialize,
    Serialize,
}

/// Readies the pipelines of a config for reading.
pub(super) fn prepare(root: &mut Node) -> Result<(), Error> {
    let foreign = [("pipelines", "processors"), ("routes", "if"), ("routes", "devices")].into_iter();
    let mut foreign = foreign.filter_map(|(block, key)| {
        Some((key, root.get(block)?.items().iter().find_map(|item| item.get(key))?))
    });
    if let Some((key, node)) = foreign.next() {
        return Err(Error::new(format!("`{key}` is VirtualMetric's: see docs/migrating.md")).at(&node.place));
    }
    for pipeline in root.get_mut("pipelines").into_iter().flat_map(Node::items_mut) {
        pipeline.get_mut("functions").into_iter().for_each(nest_functions);
    }
    Ok(())
}

pub(super) fn nest_functions(list: &mut Node) {
    list.items_mut().iter_mut().for_each(nest_function);
}

/// Turns `{eval: E, filter: F}` into `{function: {eval: E}, filter: F}`, and likewise gathers a parser's settings.
/// Serde's own flattening copies its content first, and errors in a copy have no line.
fn nest_function(function: &mut Node) {
    if let Some(parser) = function.get_mut("parser") {
        let is_pattern = |kind: &Node| matches!(kind.as_text(), Some("regex" | "grok"));
        if parser.get("type").is_some_and(is_pattern)
            && (parser.get("regex").is_some() || parser.get("pattern").is_some())
            && let Content::Map(entries) = &mut parser.content
        {
            entries.retain(|(key, _)| key.as_text() != Some("type"));
        }
        let own = [
            "mode",
            "library",
            "regex",
            "pattern",
            "source_field",
            "destination_field",
            "keep",
            "remove",
            "fields_filter",
        ];
        nest_others(parser, &own, "settings");
    }
    nest_others(function, &["filter", "description", "final", "disabled"], "function");
}

fn nest_others(node: &mut Node, own: &[&str], under: &str) {
    let Content::Map(entries) = &mut node.content else { return };
    let mut others: Vec<_> =
        entries.extract_if(.., |(key, _)| !own.contains(&key.as_text().unwrap_or_default())).collect();
    if let [(_, only @ Node { content: Content::Null, .. })] = &mut others[..] {
        only.content = Content::Map(Vec::new());
    }
    if !others.is_empty() {
        let others = Node { place: node.place.clone(), content: Content::Map(others) };
        entries.push((Node::text(under, node.place.clone()), others));
    }
}
