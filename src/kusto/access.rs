//! Asks the engine whether we may ingest into a table.
//!
//! The command is not in the service's documentation. It is used here as Microsoft's Kafka connector uses it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::ExposeSecret;
use serde::Deserialize;
use uuid::Uuid;

use super::result::malformed;
use super::schemas::check_names;
use super::{Client, Error, ErrorKind, Role};

/// The position of the column that says whether access is allowed.
const ALLOWED_COLUMN: usize = 3;

/// Who a token is for.
#[derive(Deserialize)]
struct Claims {
    tid: Uuid,
    oid: Option<Uuid>,
    #[serde(alias = "azp")]
    appid: Option<Uuid>,
    /// Only a user's token has scopes.
    scp: Option<String>,
}

impl Client {
    /// The service's name for who we are, such as `aadapp=ID;TENANT`. `None` if there is no token that says.
    pub async fn principal(&self) -> Option<String> {
        principal_of(self.authenticator.token().await.ok()??.expose_secret())
    }

    /// The inner error is the engine's "no", with the grant. The outer one means that it would not say.
    pub async fn check_ingestor(
        &self,
        principal: &str,
        database: &str,
        table: &str,
    ) -> Result<Result<(), Error>, Error> {
        check_names([database, table])?;
        let command = format!(
            ".show principal access with (principal='{principal}', accesstype='ingest', database='{database}', table='{table}')"
        );
        let listing = self.execute(database, &command).await?;
        match listing.rows.first().and_then(|row| row.get(ALLOWED_COLUMN)).map(|cell| cell.get()) {
            Some("true" | "1") => Ok(Ok(())),
            Some("false" | "0") => {
                let denial = format!("Principal '{principal}' may not ingest into it");
                Ok(Err(Error::new(ErrorKind::AccessDenied, denial).with_grant(Role::Ingestor, database)))
            }
            _ => Err(malformed("it says neither yes nor no")),
        }
    }
}

fn principal_of(token: &str) -> Option<String> {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let Claims { tid, oid, appid, scp } = serde_json::from_slice(&payload).ok()?;
    Some(match scp {
        Some(_) => format!("aaduser={};{tid}", oid?),
        None => format!("aadapp={};{tid}", appid?),
    })
}
