//! `${NAME}` and `${file:PATH}`, which keep secrets out of the config file.

use super::Error;
use super::node::{Content, Node};

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn variables(node: &mut Node, variable: Lookup) -> Result<(), Error> {
    match &mut node.content {
        Content::Null | Content::Literal(_) => {}
        Content::Text(text) => {
            *text = expand(text, variable).map_err(|error| error.at(&node.place))?;
            crate::url_secrets::note(text);
        }
        Content::List(items) => items.iter_mut().try_for_each(|item| variables(item, variable))?,
        Content::Map(entries) => entries.iter_mut().try_for_each(|(_, value)| variables(value, variable))?,
    }
    Ok(())
}

fn expand(mut text: &str, variable: Lookup) -> Result<String, Error> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        let (name, after) = rest.split_once('}').ok_or_else(|| Error::new("`${` has no closing `}`"))?;
        let value = match name.strip_prefix("file:") {
            Some(path) => std::fs::read_to_string(path)
                .map(|content| {
                    content.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()
                })
                .map_err(|error| Error::new(format!("cannot read {path}: {error}")))?,
            None => variable(name).unwrap_or_default(),
        };
        if value.is_empty() {
            return Err(Error::new(format!("`${{{name}}}` is unset or empty")));
        }
        expanded.extend([before, &value]);
        text = after;
    }
    Ok(expanded + text)
}
