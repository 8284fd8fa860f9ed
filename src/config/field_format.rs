//! The standard names and values that a table gets for its fields.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::error::Place;
use super::node::Node;
use super::pipeline::{Function, nest_functions};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldFormat {
    Asim,
    Csl,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub enum AsimSchema {
    NetworkSession,
    WebSession,
    Dns,
    Authentication,
    ProcessEvent,
    AuditEvent,
}

impl AsimSchema {
    pub const ALL: [Self; 6] = [
        Self::NetworkSession,
        Self::WebSession,
        Self::Dns,
        Self::Authentication,
        Self::ProcessEvent,
        Self::AuditEvent,
    ];

    pub fn table(self) -> &'static str {
        match self {
            Self::NetworkSession => "ASimNetworkSessionLogs",
            Self::WebSession => "ASimWebSessionLogs",
            Self::Dns => "ASimDnsActivityLogs",
            Self::Authentication => "ASimAuthenticationEventLogs",
            Self::ProcessEvent => "ASimProcessEventLogs",
            Self::AuditEvent => "ASimAuditEventLogs",
        }
    }

    pub fn of_table(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|schema| schema.table() == name)
    }
}

/// What a built-in format does besides giving names.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct FormatFunctions {
    pub before: Vec<Function>,
    /// These and the rest see the columns' names.
    pub functions: Vec<Function>,
    /// By [`AsimSchema`], and as `Other` for an event that suits none.
    pub schemas: BTreeMap<String, Vec<Function>>,
    pub last: Vec<Function>,
}

impl FormatFunctions {
    pub fn read(text: &str) -> Self {
        let read = Node::from_yaml(text, &|_| Place::Default).and_then(|mut tree| {
            for list in ["before", "functions", "last"] {
                tree.get_mut(list).into_iter().for_each(nest_functions);
            }
            tree.get_mut("schemas").into_iter().flat_map(Node::values_mut).for_each(nest_functions);
            Self::deserialize(&tree)
        });
        read.expect("a built-in format is valid")
    }
}
