//! The `parsers` block, and the library of parsers that are built in.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::Error;
use super::error::Place;
use super::node::Node;

pub const DEFAULT_PARSER: &str = "auto";
const LIBRARY_FILE: &str = include_str!("parsers.yaml");
const TYPES: &str =
    "auto, none, json, csv, tsv, delimited, kv, clf, elff, syslog, cef, leef, xml, cri, docker";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ParserKind {
    #[default]
    Auto,
    None,
    Json,
    Csv,
    Tsv,
    Delimited,
    Kv,
    Clf,
    Elff,
    Syslog,
    Cef,
    Leef,
    Xml,
    Cri,
    Docker,
}

/// The format in which a container runtime wraps an app's lines.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    Cri,
    Docker,
}

impl ParserKind {
    pub fn is_delimited(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Delimited)
    }
}

/// What a format says that a value is. An inferred column gets this type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    String,
    Long,
    Real,
    Bool,
    Datetime,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parser {
    /// What a source calls it. `None` for the default.
    #[serde(skip)]
    pub name: Option<String>,
    /// The format.
    #[serde(rename = "type")]
    pub kind: ParserKind,
    /// Set in place of the types `cri` and `docker`, whose records are parsed as `auto`.
    #[serde(skip)]
    pub runtime: Option<Runtime>,
    /// For a function, which cannot leave a record out: a row that repeats the names gives fields like any other.
    #[serde(skip)]
    pub reads_every_row: bool,
    /// It is one of the library's for PAN-OS, so a row of another log type gets the names of that type.
    #[serde(skip)]
    pub is_for_pan_os: bool,
    /// The names of the values, in order.
    #[serde(default)]
    pub fields: Vec<String>,
    /// The one of `fields` that holds the event's time.
    pub time_field: Option<String>,
    /// The types that inferred columns get, by the names of the values.
    #[serde(default)]
    pub types: BTreeMap<String, FieldType>,
    /// For `elff`: a file's own names beat `fields`, and are spelt in lower case with `_`.
    #[serde(default)]
    pub follow_header: bool,
    /// Whether the first line holds names. Unset, its look decides.
    pub header: Option<bool>,
    /// What stands between values. It depends on `type` if unset.
    pub delimiter: Option<Character>,
    /// What encloses a value. A double quote if unset.
    pub quote: Option<Character>,
    /// What goes before a delimiter, a quote or itself. A backslash for `delimited` if unset.
    pub escape: Option<Character>,
    /// A value that is left out.
    pub null_value: Option<String>,
    /// Turns all but letters and digits in a key into `_`.
    #[serde(default)]
    pub clean_fields: bool,
    /// For `kv`: what stands between a key and its value. `=` if unset.
    pub key_separator: Option<Character>,
    /// For `kv`: characters that do not end a key.
    #[serde(default)]
    pub allowed_key_chars: Vec<Character>,
    /// For `kv`: characters that do not end a value.
    #[serde(default)]
    pub allowed_value_chars: Vec<Character>,
}

/// One ASCII character, or none.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Character(pub Option<u8>);

impl TryFrom<String> for Character {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.as_bytes() {
            b"" | b"none" => Ok(Self(None)),
            b"\\t" | b"tab" => Ok(Self(Some(b'\t'))),
            [byte] if !matches!(byte, b'\n' | b'\r') => Ok(Self(Some(*byte))),
            _ => Err("expected one ASCII character other than a line break, `\\t` or `none`"),
        }
    }
}

impl Parser {
    fn of_type(name: &str) -> Option<Self> {
        let kind: Result<_, Error> = ParserKind::deserialize(name.into_deserializer());
        Some(Self { kind: kind.ok()?, ..Self::default() })
    }

    /// One of the config's `own`, a type with its default settings, or an entry of the library.
    pub fn named(name: &str, own: &BTreeMap<String, Parser>) -> Result<Self, Error> {
        let found =
            own.get(name).cloned().or_else(|| Self::of_type(name)).or_else(|| LIBRARY.get(name).cloned());
        let parser = found.ok_or_else(|| {
            let named: Vec<&str> = own.keys().chain(LIBRARY.keys()).map(String::as_str).collect();
            Error::new(format!("there is no parser `{name}`: use one of {TYPES}, {}", named.join(", ")))
        })?;
        let (kind, runtime) = match parser.kind {
            ParserKind::Cri => (ParserKind::Auto, Some(Runtime::Cri)),
            ParserKind::Docker => (ParserKind::Auto, Some(Runtime::Docker)),
            kind => (kind, None),
        };
        let is_for_pan_os = name.starts_with("palo_alto_") && !own.contains_key(name);
        Ok(Self {
            name: (name != DEFAULT_PARSER).then(|| name.to_owned()),
            kind,
            runtime,
            is_for_pan_os,
            ..parser
        })
    }

    /// An entry of the library.
    pub fn built_in(name: &str) -> Option<&'static Self> {
        LIBRARY.get(name)
    }

    /// The YAML of such an entry.
    pub(super) fn source_of(name: &str) -> Option<&'static str> {
        let is_its_own = |text: &&str| text.lines().any(|line| line.strip_suffix(':') == Some(name));
        LIBRARY_FILE.split("\n\n").find(is_its_own)
    }

    pub fn key_separator(&self) -> u8 {
        self.key_separator.and_then(|separator| separator.0).unwrap_or(b'=')
    }

    pub fn quote(&self) -> Option<u8> {
        self.quote.map_or(Some(b'"'), |quote| quote.0)
    }

    pub fn escape(&self) -> Option<u8> {
        self.escape.map_or((self.kind == ParserKind::Delimited).then_some(b'\\'), |escape| escape.0)
    }

    /// `None` if the text is to show it.
    pub fn delimiter(&self) -> Option<u8> {
        self.delimiter.and_then(|delimiter| delimiter.0).or(match self.kind {
            ParserKind::Tsv => Some(b'\t'),
            ParserKind::Delimited => Some(b','),
            _ => None,
        })
    }

    pub fn null_value(&self) -> Option<&str> {
        self.null_value.as_deref().or((self.kind == ParserKind::Delimited).then_some("-"))
    }

    pub fn check(&self, name: &str) -> Result<(), String> {
        if Self::of_type(name).is_some() {
            return Err("that is the name of a type: choose another".into());
        }
        let delimited = (self.kind.is_delimited(), "csv, tsv and delimited");
        let is_positional = delimited.0 || matches!(self.kind, ParserKind::Clf | ParserKind::Elff);
        let positional = (is_positional, "csv, tsv, delimited, clf and elff");
        let keyed = (self.kind == ParserKind::Kv, "kv");
        let settings = [
            ("fields", !self.fields.is_empty(), positional),
            ("types", !self.types.is_empty(), positional),
            ("follow_header", self.follow_header, (self.kind == ParserKind::Elff, "elff")),
            ("null_value", self.null_value.is_some(), positional),
            ("header", self.header.is_some(), delimited),
            ("delimiter", self.delimiter.is_some(), delimited),
            ("quote", self.quote.is_some(), delimited),
            ("escape", self.escape.is_some(), delimited),
            ("clean_fields", self.clean_fields, keyed),
            ("key_separator", self.key_separator.is_some(), keyed),
            ("allowed_key_chars", !self.allowed_key_chars.is_empty(), keyed),
            ("allowed_value_chars", !self.allowed_value_chars.is_empty(), keyed),
        ];
        if let Some((key, _, (_, types))) = settings.iter().find(|(_, is_set, (fits, _))| *is_set && !fits) {
            return Err(format!("`{key}` is only for {types}: remove it, or change `type`"));
        }
        if !b"=:>~#".contains(&self.key_separator()) {
            return Err("`key_separator` must be one of = : > ~ #".into());
        }
        if self.time_field.as_ref().is_some_and(|field| !self.fields.contains(field)) {
            return Err("`time_field` must be one of `fields`".into());
        }
        let delimiter = self.delimiter.map_or(self.delimiter().or(Some(b',')), |delimiter| delimiter.0);
        if delimiter.is_none() || delimiter == self.quote() || delimiter == self.escape() {
            return Err("`delimiter` must be a character, and neither `quote` nor `escape`".into());
        }
        super::distinct("field", self.fields.iter()).map_err(|error| error.message)
    }
}

static LIBRARY: LazyLock<BTreeMap<String, Parser>> = LazyLock::new(|| {
    let tree = Node::from_yaml(LIBRARY_FILE, &|_| Place::Default);
    tree.and_then(|tree| Deserialize::deserialize(&tree)).expect("the library is valid")
});
