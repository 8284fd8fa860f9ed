//! The policy without which a table takes no streamed data.

use serde_json::Value;

use crate::kusto::{Client, Error, ErrorKind};
use crate::table::quote_name;
use crate::target::Checklist;

/// A table's own policy outranks its database's, and one that does not exist yet will have only the latter.
pub async fn check_policy(
    client: &Client,
    database: &str,
    table: &str,
    exists: bool,
    report: &mut Checklist,
) {
    let step = format!("streaming to {table}");
    let of_database = format!("database {}", quote_name(database));
    let nearest = if exists { format!("table {}", quote_name(table)) } else { of_database.clone() };
    let policy = match is_enabled(client, database, &nearest).await {
        Ok(None) if exists => is_enabled(client, database, &of_database).await,
        policy => policy,
    };
    match policy {
        Ok(Some(true)) => report.pass(&step, "its policy allows it"),
        Ok(_) => {
            let error = Error::new(ErrorKind::Permanent, "no policy allows it");
            report.fail(&step, error.with_fix(enable_command(&nearest)));
        }
        // A run does not read the policy, so it needs no role for that.
        Err(error) if error.kind() == ErrorKind::AccessDenied => {
            report.note(&step, format_args!("not checked: {error}"))
        }
        Err(error) => report.fail(&step, error),
    }
}

/// For a new table, which streaming would otherwise not see for some minutes.
pub async fn enable_streaming(client: &Client, database: &str, table: &str) -> Result<(), Error> {
    client.execute(database, &enable_command(&format!("table {}", quote_name(table)))).await?;
    client.clear_streaming_cache(database, table).await
}

fn enable_command(entity: &str) -> String {
    format!(".alter {entity} policy streamingingestion enable")
}

/// `None` if the entity has no policy.
async fn is_enabled(client: &Client, database: &str, entity: &str) -> Result<Option<bool>, Error> {
    let result = client.execute(database, &format!(".show {entity} policy streamingingestion")).await?;
    let cell = result.position("Policy").zip(result.rows.first()).map(|(column, row)| row[column].get());
    let text = cell.and_then(|cell| serde_json::from_str::<String>(cell).ok());
    Ok(text.and_then(|text| serde_json::from_str::<Value>(&text).ok()?["IsEnabled"].as_bool()))
}
