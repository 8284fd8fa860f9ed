//! Keeps the secret of a URL out of all that is printed.
//!
//! A URL can be given in any place by mistake, and an error about a path or a name quotes it. So the secrets are
//! noted as the arguments, the environment and the config are read, and hidden on the way out.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{LazyLock, PoisonError, RwLock};

use regex::Regex;

const HIDDEN: &str = "***";
/// A shorter piece of a secret could be an ordinary word, so it is hidden only with what stands beside it.
const TELLING_BYTES: usize = 8;

/// Each text and what stands for it, longest first.
static KNOWN: RwLock<Vec<(String, String)>> = RwLock::new(Vec::new());

/// A URL's password or a token in the place of its user, and its query or what follows a `;` or a `#`. A path that has
/// been tidied has one slash left. Before the `@` of Azure's `abfss` and `wasbs` stands a container.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?:(?i:https?):/+([^\s/:@]+)@|(?:://|(?i:https?):/+)(?:[^\s/:@]*:(\S+)@)?)[^\s?;#]*([?;#][^\s"'`]+)?"#,
    )
        .expect("a valid pattern")
});

/// Notes the secrets of the URLs in `text`.
pub fn note(text: &str) {
    if !text.contains(":/") {
        return;
    }
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for url in URL.captures_iter(text) {
        let mut secrets = Vec::new();
        if let Some(password) = url.get(1).or(url.get(2)).map(|found| found.as_str()) {
            known.push((format!("{password}@"), format!("{HIDDEN}@")));
            secrets.push(password);
        }
        if let Some(suffix) = url.get(3).map(|found| found.as_str().trim_end_matches([',', ']', '}'])) {
            known
                .extend((suffix.len() > 1).then(|| (suffix.to_owned(), format!("{}{HIDDEN}", &suffix[..1]))));
            secrets.extend(suffix.split(['?', '&', ';', '#']).filter_map(secret_of));
        }
        // An error may quote just a part, as of a schema or a path.
        let pieces = secrets.iter().flat_map(|secret| secret.split(['/', ':', ',']).chain([*secret]));
        known.extend(
            pieces.filter(|piece| piece.len() >= TELLING_BYTES).map(|piece| (piece.into(), HIDDEN.into())),
        );
    }
    known.sort_by(|(a, _), (b, _)| (b.len(), b).cmp(&(a.len(), a)));
    known.dedup();
}

/// A key that stands alone, or the value of a parameter that is named as a secret.
fn secret_of(parameter: &str) -> Option<&str> {
    let Some((name, value)) = parameter.trim_end_matches('=').split_once('=') else {
        return Some(parameter).filter(|word| *word != "impersonate");
    };
    let name = name.to_ascii_lowercase();
    ["sig", "key", "token", "secret", "pass", "pwd", "cred"]
        .iter()
        .any(|word| name.contains(word))
        .then_some(value)
}

pub fn hide(text: &str) -> Cow<'_, str> {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    known.iter().fold(text.into(), |text, (secret, hidden)| match text.contains(secret) {
        true => text.replace(secret, hidden).into(),
        false => text,
    })
}

/// Refuses a URL where a folder is to be made, whose name would hold the secret.
pub fn folder(path: PathBuf) -> Result<PathBuf, String> {
    match path.to_string_lossy().contains("://") {
        true => Err(format!("{} is a URL, where a folder on this machine is needed", path.display())),
        false => Ok(path),
    }
}
