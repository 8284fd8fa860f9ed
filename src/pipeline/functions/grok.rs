//! Grok: `%{PATTERN:field}` written out as a regular expression. The patterns have their usual names, and are
//! written without look-around so that they run in linear time.

use anyhow::{Context, Result};

const PATTERNS: &str = include_str!("grok.txt");

pub(super) fn expand(pattern: &str) -> Result<String> {
    Ok(format!("/{}/", write_out(pattern)?))
}

fn write_out(mut rest: &str) -> Result<String> {
    let mut regex = String::new();
    while let Some((before, after)) = rest.split_once("%{") {
        let reference;
        (reference, rest) = after.split_once('}').context("`%{` has no closing `}`")?;
        // A third part names a type, which is the column's to decide.
        let mut parts = reference.split(':');
        let (name, field) = (parts.next().unwrap_or_default(), parts.next());
        let definition = PATTERNS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        let inner = write_out(definition.with_context(|| format!("there is no grok pattern `{name}`"))?)?;
        let opening = field.map_or("?:".to_owned(), |field| format!("?<{field}>"));
        regex += &format!("{before}({opening}{inner})");
    }
    Ok(regex + rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::expr::JsRegex;

    #[test]
    fn every_pattern_compiles() {
        for (name, _) in PATTERNS.lines().filter_map(|line| line.split_once(' ')) {
            JsRegex::parse(&expand(&format!("%{{{name}:x}}")).unwrap())
                .unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
}
