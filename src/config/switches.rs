//! The keys that turn a target off, or keep it from sending.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Error;
use super::node::Node;

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DebugOptions {
    /// As `--verbose`, for the whole process.
    pub status: bool,
    /// Counts rows and drops them. No file position moves, and no offset is committed.
    pub dont_send_logs: bool,
}

/// Turns off the targets of other environments. Their properties go unread, since they may name secrets that only
/// those environments have.
pub(super) fn choose_environment(root: &mut Node) -> Result<(), Error> {
    let environment = |node: &Node| {
        node.get("environment").and_then(Node::as_text).filter(|name| !name.is_empty()).map(str::to_owned)
    };
    let here = environment(root);
    for target in root.get_mut("targets").into_iter().flat_map(Node::items_mut) {
        if environment(target).is_some_and(|own| Some(own) != here) {
            target.set("status", Node::text("false", target.place.clone()))?;
            target.set("properties", Node::empty())?;
        }
    }
    Ok(())
}
