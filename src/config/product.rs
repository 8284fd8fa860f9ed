//! The `products` block, and the products that are built in.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;

use super::error::Place;
use super::node::Node;
use super::pipeline::{Function, nest_functions};
use super::{Action, AsimSchema, Config, Error, Pairs, Parser};

macro_rules! files {
    ($($name:literal),*) => { &[$(include_str!(concat!("products/", $name, ".yml"))),*] };
}

/// The first paragraph of each has its `name` and `detect`, so that only those that a stream has are read whole.
const FILES: &[&str] = files![
    "auditd",
    "aws_alb",
    "aws_cloudtrail",
    "aws_vpc_flow",
    "check_point",
    "cisco_asa",
    "entra_sign_in",
    "f5",
    "fortigate",
    "iptables",
    "meraki",
    "palo_alto_auth",
    "palo_alto_cef",
    "palo_alto_config",
    "palo_alto_correlation",
    "palo_alto_decryption",
    "palo_alto_globalprotect",
    "palo_alto_hipmatch",
    "palo_alto_json",
    "palo_alto_system",
    "palo_alto_threat",
    "palo_alto_traffic",
    "palo_alto_userid",
    "sshd",
    "sudo",
    "windows_event",
    "zeek"
];

static BUILT_IN: LazyLock<Vec<Product>> = LazyLock::new(|| {
    let head = |file: &&'static str| Product::read(file.split("\n\n").next().unwrap_or(file));
    FILES.iter().map(|file| Product { file: Some(file), ..head(file) }).collect()
});

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Product {
    /// The value of `__product`, and the name of its own table. It replaces a built-in product of that name.
    pub name: String,
    /// Leaves it out.
    #[serde(default)]
    pub disabled: bool,
    /// The ways to know it. Each gives fields, and patterns that their values must all start with.
    #[serde(default)]
    pub detect: Vec<Pairs>,
    /// ASIM's `EventVendor`.
    pub vendor: Option<String>,
    /// ASIM's `EventProduct`.
    pub product: Option<String>,
    /// Its functions take all of `message` apart, so that need not be stored too.
    #[serde(default)]
    pub replaces_message: bool,
    /// Run before any pipeline. They are written as a pipeline's.
    #[serde(default)]
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub functions: Vec<Function>,
    /// Likewise, but run only on the way to an ASIM or Windows table.
    #[serde(default)]
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub prepare: Vec<Function>,
    /// Its own names for ASIM: each field's dotted path, and its column.
    #[serde(default)]
    pub field_map: BTreeMap<String, String>,
    /// The ASIM tables that its events suit. The first whose filter an event passes counts.
    #[serde(default)]
    pub asim: Vec<AsimRule>,
    /// Set for a built-in one, of which only `name` and `detect` have been read.
    #[serde(skip)]
    pub file: Option<&'static str>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AsimRule {
    /// It stands for its table.
    pub schema: AsimSchema,
    /// An expression that is true for the events that suit it. Every event if unset.
    pub filter: Option<String>,
    /// Columns, and the expression for each that the event has no value for.
    #[serde(default)]
    pub fields: Pairs,
}

impl Product {
    pub fn built_in() -> &'static [Product] {
        &BUILT_IN
    }

    /// For a file that is built in.
    pub fn read(text: &str) -> Self {
        let read = Node::from_yaml(text, &|_| Place::Default).and_then(|mut tree| {
            prepare(&mut tree);
            Self::deserialize(&tree)
        });
        read.expect("a built-in product is valid")
    }

    /// A built-in one as blocks of a config, with the parsers that it names.
    pub fn print(name: &str) -> Result<String, Error> {
        let Some(file) = BUILT_IN.iter().find(|own| own.name == name).and_then(|own| own.file) else {
            let names = Vec::from_iter(BUILT_IN.iter().map(|own| &own.name[..])).join(", ");
            return Err(Error::new(format!("there is no product `{name}`: use one of {names}")));
        };
        let indent = |text: &str, margin: &str| -> String {
            text.lines().filter(|line| !line.is_empty()).map(|line| format!("{margin}{line}\n")).collect()
        };
        let product = Self::read(file);
        let parsers = product.functions.iter().filter_map(Function::library).filter_map(Parser::source_of);
        let parsers: String = parsers.map(|text| indent(text, "  ")).collect();
        let heading = if parsers.is_empty() { "" } else { "parsers:\n" };
        Ok(format!("products:\n  - {}{heading}{parsers}", indent(file, "    ").trim_start()))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if !self.disabled && (self.detect.is_empty() || self.detect.iter().any(|way| way.0.is_empty())) {
            return Err("`detect` needs at least one entry, and each a field: `- {appname: 'myapp$'}`".into());
        }
        let changes_in_place = |function: &Function| {
            use Action::*;
            matches!(
                function.action,
                Parser(_)
                    | Eval { .. }
                    | Rename(_)
                    | RenameAll(_)
                    | RegexExtract(_)
                    | Timestamp(_)
                    | Numerify(_)
                    | Lookup(_)
                    | Geoip(_)
                    | Flatten(_)
            )
        };
        if self.functions.iter().chain(&self.prepare).all(changes_in_place) {
            return Ok(());
        }
        Err("it may only parse, set and rename fields: move any other function to a pipeline".into())
    }
}

impl Config {
    /// Those that are on, in the order in which they are tried.
    pub fn all_products(&self) -> impl Iterator<Item = &Product> {
        let is_replaced = |product: &Product| self.products.iter().any(|own| own.name == product.name);
        let built_in = BUILT_IN.iter().filter(move |product| !is_replaced(product));
        self.products.iter().chain(built_in).filter(|product| !product.disabled)
    }
}

/// Readies one product for reading.
pub(super) fn prepare(product: &mut Node) {
    for list in ["functions", "prepare"] {
        product.get_mut(list).into_iter().for_each(nest_functions);
    }
}
