//! JSON that carries its format's version.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// One line, with its line break.
pub fn to_json(content: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(&Versioned { version: FORMAT_VERSION, content })
        .expect("stored types are objects with text keys");
    line.push(b'\n');
    line
}

/// `None` for damage. An unknown version is still an error.
pub fn unless_damaged<T: DeserializeOwned>(text: &[u8]) -> Result<Option<T>> {
    match from_json(text) {
        Err(error) if error.is::<serde_json::Error>() => Ok(None),
        read => read.map(Some),
    }
}

pub fn from_json<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    let Versioned { version, content: () } = serde_json::from_slice(text)?;
    ensure!(
        version == FORMAT_VERSION,
        "format version {version} is unknown to this adxflow: upgrade it, or use another --data-dir"
    );
    Ok(serde_json::from_slice(text)?)
}
