//! System fields, which say how an event came through the collector.

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

use crate::config;

/// Cribl's default, which its users' mappings are likely to read.
pub const PIPE: &str = "cribl_pipe";

#[derive(Clone)]
pub struct SystemField {
    pub name: &'static str,
    /// `None` is the name of the event's source.
    pub value: Option<String>,
    /// The config asks for it in every row, and not only where a column has its name.
    pub is_requested: bool,
}

pub fn fields(target: &config::Target) -> Result<Vec<SystemField>> {
    let all = [
        (PIPE, Some("passthru".to_owned())),
        ("cribl_host", Some(gethostname::gethostname().to_string_lossy().into_owned())),
        ("cribl_input", None),
        ("cribl_output", Some(target.name.clone())),
        ("cribl_route", Some("default".to_owned())),
        ("cribl_wp", Some(std::process::id().to_string())),
    ];
    let patterns = target.properties.system_fields.as_deref();
    let matches = |pattern: &String, name: &str| WildMatch::new(pattern).matches(name);
    let names = all.each_ref().map(|(name, _)| *name);
    for pattern in patterns.into_iter().flatten() {
        ensure!(
            names.iter().any(|name| matches(pattern, name)),
            "`system_fields` has `{pattern}`, which matches none of {}",
            names.join(", ")
        );
    }
    let is_wanted = |name: &str| patterns.is_none_or(|all| all.iter().any(|pattern| matches(pattern, name)));
    let wanted = all.into_iter().filter(|(name, _)| is_wanted(name));
    Ok(wanted.map(|(name, value)| SystemField { name, value, is_requested: patterns.is_some() }).collect())
}
