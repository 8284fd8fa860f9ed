//! A block of Cribl's settings. Reading a key takes it out, so what is left at the end was not carried over.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use serde_json::{Map, Value};

#[derive(Default)]
pub struct Block(pub Map<String, Value>);

impl Block {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            let text = std::fs::read_to_string(file)?;
            // An excerpt could quote a secret.
            let options = serde_saphyr::options! {
                with_snippet: false,
                strict_booleans: true,
                duplicate_keys: serde_saphyr::options::DuplicateKeyPolicy::LastWins,
                non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::PassThrough,
            };
            let value = serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options);
            Self::of(value.map_err(|error| anyhow!("{error}"))?)
        };
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    pub fn of(value: Value) -> Result<Self> {
        match value {
            Value::Object(keys) => Ok(Self(keys)),
            Value::Null => Ok(Self::default()),
            _ => bail!("expected a block of keys"),
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.0.shift_remove(key).filter(|value| !is_blank(value))
    }

    /// For keys that have no effect on events.
    pub fn skip(&mut self, keys: &[&str]) {
        self.0.retain(|key, _| !keys.contains(&key.as_str()));
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.take(key).map(|value| as_text(key, value)).transpose()
    }

    pub fn required(&mut self, key: &str) -> Result<String> {
        self.text(key)?.with_context(|| format!("`{key}` is missing"))
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        let parse = |text: String| text.parse().map_err(|_| anyhow!("`{key}` must be true or false"));
        self.text(key)?.map(parse).transpose()
    }

    pub fn is_on(&mut self, key: &str) -> Result<bool> {
        Ok(self.flag(key)? == Some(true))
    }

    /// `None` if every event passes.
    pub fn filter(&mut self) -> Result<Option<String>> {
        Ok(self.text("filter")?.filter(|filter| filter.trim() != "true"))
    }

    /// The path of a field.
    pub fn field(&mut self, key: &str) -> Result<Option<String>> {
        self.text(key)?.map(|name| path(&name)).transpose()
    }

    pub fn required_field(&mut self, key: &str) -> Result<String> {
        path(&self.required(key)?)
    }

    /// Patterns for fields. A path that cannot be read is taken for a name.
    pub fn fields(&mut self, key: &str) -> Result<Vec<String>> {
        let names = self.texts(key)?.into_iter().filter(|name| !name.trim().is_empty());
        Ok(names.map(|name| path(&name).unwrap_or(name)).collect())
    }

    /// `None` if it is `usual`, which is what Cribl saves for a setting that nobody has touched.
    pub fn unusual(&mut self, key: &str, usual: &str) -> Result<Option<String>> {
        Ok(self.text(key)?.filter(|text| text.trim() != usual && !text.trim().is_empty()))
    }

    pub fn block(&mut self, key: &str) -> Result<Self> {
        Self::of(self.take(key).unwrap_or_default()).with_context(|| format!("`{key}`"))
    }

    pub fn texts(&mut self, key: &str) -> Result<Vec<String>> {
        self.list(key).map(|value| as_text(key, value)).collect()
    }

    pub fn blocks(&mut self, key: &str) -> Result<Vec<Self>> {
        self.list(key).map(Self::of).collect::<Result<_>>().with_context(|| format!("`{key}`"))
    }

    /// The fields that each of its `clones` gets, as expressions.
    pub fn clones(&mut self) -> Result<Vec<Map<String, Value>>> {
        let quoted = |(name, value): (&String, &Value)| Ok((path(name)?, value.to_string().into()));
        let copies = self.0.shift_remove("clones").unwrap_or_default();
        let copies = copies.as_array().into_iter().flatten();
        copies.map(|own| own.as_object().into_iter().flatten().map(quoted).collect()).collect()
    }

    /// What `read` makes of each block of a list that is not disabled. It must take all their keys.
    pub fn each<T>(&mut self, key: &str, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for mut block in self.blocks(key)? {
            if !block.is_on("disabled")? {
                items.push(read(&mut block)?);
                block.finish(&Value::Null)?;
            }
        }
        Ok(items)
    }

    /// Fails if a key is left that differs from `defaults`. Values are not shown, since one may be a secret.
    pub fn finish(&self, defaults: &Value) -> Result<()> {
        let left = self.0.iter().filter(|(key, value)| !is_blank(value) && defaults[key.as_str()] != **value);
        let keys: Vec<String> = left.map(|(key, _)| format!("`{key}`")).collect();
        ensure!(keys.is_empty(), "{} cannot be carried over", keys.join(", "));
        Ok(())
    }

    fn list(&mut self, key: &str) -> impl Iterator<Item = Value> + use<> {
        let items = match self.take(key) {
            Some(Value::Array(items)) => items,
            other => Vec::from_iter(other),
        };
        items.into_iter().filter(|item| !is_blank(item))
    }
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(keys) => keys.is_empty(),
        _ => false,
    }
}

/// The object without its blank keys.
pub fn tidy(mut object: Value) -> Value {
    if let Value::Object(keys) = &mut object {
        keys.retain(|_, value| !is_blank(value));
    }
    object
}

fn as_text(key: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Object(_) => bail!("`{key}` must be text"),
        scalar => Ok(scalar.to_string()),
    }
}

pub fn items<'a>(block: &'a Value, key: &str) -> &'a [Value] {
    block[key].as_array().map_or(&[], Vec::as_slice)
}

/// Spells `a['b'][0]` as `a.b.0`, and `'@a'` as `@a`.
pub fn path(name: &str) -> Result<String> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*\.?\s*(?:\[?'([^']*)'\]?|\[?"([^"]*)"\]?|\[(\d+|\*)\]|([^.\['"]+))"#)
            .expect("a valid pattern")
    });
    let (mut rest, mut parts) = (name.trim(), Vec::new());
    while !rest.is_empty() {
        let found = PART.captures(rest).with_context(|| format!("`{name}` is no plain path"))?;
        parts.extend(found.iter().skip(1).flatten().map(|part| part.as_str().trim_end()));
        rest = &rest[found[0].len()..];
    }
    Ok(parts.join("."))
}
