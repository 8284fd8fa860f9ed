//! The keys that only an `elasticsearch` source takes.

use super::HttpSource;

pub(super) fn check(source: &HttpSource, is_elasticsearch: bool) -> Result<(), String> {
    let keys = [("version", &source.version), ("index_field", &source.index_field)];
    if let Some((key, _)) = keys.iter().find(|(_, value)| value.is_some() && !is_elasticsearch) {
        return Err(format!("`{key}` is only for `elasticsearch` sources: remove it"));
    }
    let is_version = |text: &str| text.split('.').map(|part| part.parse::<u16>().is_ok()).eq([true; 3]);
    if !source.version.as_deref().is_none_or(is_version) {
        return Err("`version` must be three numbers, such as 8.19.0".into());
    }
    Ok(())
}
