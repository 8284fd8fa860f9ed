//! What expressions can see besides the event: the config's variables and its lookup files.

use std::collections::BTreeMap;

use super::error::CompileError;
use super::lookup::Lookups;

#[derive(Default)]
pub struct Environment {
    /// The values of `C.vars`.
    pub vars: BTreeMap<String, serde_json::Value>,
    pub lookups: Lookups,
    /// Where in the config the text in hand stands, for the failures of scripts.
    pub place: String,
}

impl Environment {
    pub(super) fn variable(&self, name: &str) -> Result<&serde_json::Value, CompileError> {
        let missing = || CompileError::new(format!("there is no variable `{name}`; define it in `vars`"));
        self.vars.get(name).ok_or_else(missing)
    }
}
