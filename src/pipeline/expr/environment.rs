//! What expressions can see besides the event: the config's variables and its lookup files.

use std::collections::BTreeMap;

use super::lookup::Lookups;

pub struct Environment {
    /// The values of `C.vars`.
    pub vars: BTreeMap<String, serde_json::Value>,
    pub lookups: Lookups,
}
