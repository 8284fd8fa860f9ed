//! What went wrong, sorted by what a caller can do about it, and free of secrets.

use std::fmt;
use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;

use crate::table::quote_name;

/// The service's texts can hold whole stack traces.
const MESSAGE_CHARS: usize = 1000;
/// What starts a secret: a SAS signature, plain or escaped, and a JWT. The mark is hidden with it, so that a search
/// of the logs for leaks finds nothing.
const SECRET_MARKS: [&str; 3] = ["sig=", "sig%3d", JWT_MARK];
const JWT_MARK: &str = "eyj";
pub(super) const HIDDEN: &str = "***";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The same call may work later.
    Transient,
    /// The credentials were refused.
    Unauthenticated,
    /// The principal is known, but lacks a role.
    AccessDenied,
    /// The database or table does not exist.
    NotFound,
    /// The same call will fail again until someone changes something.
    Permanent,
}

/// A database role that a call needs.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// May read schemas and mappings, and no rows.
    Monitor,
    Ingestor,
    /// May create tables, and add columns to its own.
    User,
}

#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// The command that puts it right.
    fix: Option<String>,
    pub(super) status: Option<StatusCode>,
    pub(super) retry_after: Option<Duration>,
    pub(super) is_in_doubt: bool,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        let message = scrub(message.as_ref());
        Self { kind, message, fix: None, status: None, retry_after: None, is_in_doubt: false }
    }

    pub(super) fn transient(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Transient, message)
    }

    pub(super) fn permanent(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Permanent, message)
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// That of the reply, if one was read.
    pub fn status(&self) -> Option<StatusCode> {
        self.status
    }

    /// How long the service asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether the request may have taken effect although it was not seen to succeed.
    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    /// The principal that the service says it refused, such as `aadapp=ID;TENANT`.
    pub fn principal(&self) -> Option<&str> {
        let (_, rest) = self.message.split_once("Principal '")?;
        Some(rest.split_once('\'')?.0)
    }

    pub fn fix(&self) -> Option<&str> {
        self.fix.as_deref()
    }

    pub fn with_fix(self, command: String) -> Self {
        Self { fix: Some(command), ..self }
    }

    /// If access was denied, adds the command that grants `role`. `database` must be a checked name.
    pub fn with_grant(self, role: Role, database: &str) -> Self {
        if self.kind != ErrorKind::AccessDenied {
            return self;
        }
        let role = match role {
            Role::Monitor => "monitors",
            Role::Ingestor => "ingestors",
            Role::User => "users",
        };
        let command = self.grant("database", database, role);
        self.with_fix(command)
    }

    /// The same for `.create-merge table`, which on someone else's table takes Table Admin as well as Database User.
    pub(super) fn with_grants_to_widen(self, database: &str, table: &str) -> Self {
        if self.kind != ErrorKind::AccessDenied {
            return self;
        }
        let (user, admin) = (self.grant("database", database, "users"), self.grant("table", table, "admins"));
        self.with_fix(format!("{user}; and if the table exists, also: {admin}"))
    }

    fn grant(&self, entity: &str, name: &str, role: &str) -> String {
        let principal = self.principal().unwrap_or("aadapp=CLIENT_ID;TENANT_ID");
        format!(".add {entity} {} {role} ('{principal}')", quote_name(name))
    }

    /// Says what was being done.
    pub(crate) fn during(self, action: impl fmt::Display) -> Self {
        Self { message: format!("{action}: {}", self.message), ..self }
    }

    /// For the failure of something that a request needed first, which leaves no doubt about the request itself.
    pub(super) fn before_sending(self) -> Self {
        Self { is_in_doubt: false, ..self }
    }

    /// Adds the id by which the service's support finds a call.
    pub(super) fn with_request_id(self, id: &str) -> Self {
        Self { message: format!("{} (request id {id})", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.fix.iter().try_for_each(|command| write!(f, "; to fix it, run: {command}"))
    }
}

impl std::error::Error for Error {}

/// The cluster's error object, found in failed replies and also inside successful ones.
#[derive(Debug, Default, Deserialize)]
pub(super) struct ServiceError {
    error: ServiceErrorFields,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ServiceErrorFields {
    code: String,
    message: String,
    #[serde(rename = "@type")]
    exception: String,
    #[serde(rename = "@message")]
    detail: Option<String>,
    #[serde(rename = "@permanent")]
    is_permanent: Option<bool>,
}

impl ServiceError {
    /// Reads the body of a failed reply, which may be empty or plain text.
    pub fn from_body(body: &str) -> Self {
        serde_json::from_str(body).unwrap_or_else(|_| Self::from_text(body))
    }

    pub fn from_text(text: &str) -> Self {
        Self { error: ServiceErrorFields { message: text.to_owned(), ..Default::default() } }
    }

    /// The service's name for what went wrong. Empty if the reply was not the service's own.
    pub fn code(&self) -> &str {
        &self.error.code
    }

    pub fn into_error(self, status: StatusCode) -> Error {
        let ServiceErrorFields { code, message, exception, detail, is_permanent } = self.error;
        let names = |word| code.contains(word) || exception.contains(word);
        let text = detail.unwrap_or(message);
        let kind = if status == StatusCode::UNAUTHORIZED {
            ErrorKind::Unauthenticated
        } else if status == StatusCode::FORBIDDEN || names("Forbidden") || names("AccessDenied") {
            ErrorKind::AccessDenied
        } else if !is_permanent.unwrap_or(!is_transient(status)) {
            ErrorKind::Transient
        } else if status == StatusCode::NOT_FOUND || names("NotFound") || names("NotExist") {
            ErrorKind::NotFound
        } else {
            ErrorKind::Permanent
        };
        let label = if code.is_empty() && !status.is_success() { status.to_string() } else { code };
        Error::new(kind, labelled(&label, &text))
    }
}

pub(crate) fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// `label: text`, or whichever of them is not empty.
pub(super) fn labelled(label: &str, text: &str) -> String {
    let separator = if label.is_empty() || text.is_empty() { "" } else { ": " };
    format!("{label}{separator}{text}")
}

/// The innermost cause, which for a network error is the one that says what happened.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Makes text from elsewhere safe to log: one line of bounded length, with no signature or token.
pub(super) fn scrub(text: &str) -> String {
    let words: Vec<&str> =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    let mut line: String = words.join(" ").chars().take(MESSAGE_CHARS).collect();
    for mark in SECRET_MARKS {
        let mut from = 0;
        while let Some(found) = line[from..].to_ascii_lowercase().find(mark) {
            let start = from + found;
            let is_secret = |c: char| c.is_ascii_alphanumeric() || "%+/=._-*".contains(c);
            let end = line[start..].find(|c| !is_secret(c)).map_or(line.len(), |length| start + length);
            // `KeyJson` holds the start of a JWT, but a JWT has dots.
            let is_word = mark == JWT_MARK && line[start..end].matches('.').count() < 2 && end < line.len();
            if is_word {
                from = end;
            } else {
                line.replace_range(start..end, HIDDEN);
                from = start + HIDDEN.len();
            }
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service_error(status: u16, body: &str) -> Error {
        ServiceError::from_body(body).into_error(StatusCode::from_u16(status).unwrap())
    }

    #[test]
    fn the_body_outranks_the_status() {
        for (status, body, kind) in [
            (400, r#"{"error":{"code":"General_BadRequest"}}"#, ErrorKind::Permanent),
            (400, r#"{"error":{"code":"General_BadRequest","@permanent":false}}"#, ErrorKind::Transient),
            (400, r#"{"error":{"code":"BadRequest_EntityNotFound","@permanent":true}}"#, ErrorKind::NotFound),
            (520, r#"{"error":{"code":"Internal","@permanent":true}}"#, ErrorKind::Permanent),
            (502, "<html>", ErrorKind::Transient),
            (429, "", ErrorKind::Transient),
            (401, "", ErrorKind::Unauthenticated),
            (403, r#"{"error":{"code":"Forbidden","@permanent":false}}"#, ErrorKind::AccessDenied),
        ] {
            assert_eq!(service_error(status, body).kind(), kind, "{status} {body}");
        }
    }

    #[test]
    fn a_denial_offers_the_grant_for_the_principal_it_names() {
        let body = r#"{"error":{"code":"Forbidden","message":"Caller is not authorized",
            "@message":"Principal 'aadapp=1;2' is not authorized"}}"#;
        assert_eq!(
            service_error(403, body).with_grant(Role::Ingestor, "logs").to_string(),
            "Forbidden: Principal 'aadapp=1;2' is not authorized; \
             to fix it, run: .add database ['logs'] ingestors ('aadapp=1;2')"
        );
        let outage = service_error(503, "").with_grant(Role::Ingestor, "logs");
        assert_eq!(outage.to_string(), "503 Service Unavailable");
    }

    #[test]
    fn signatures_and_tokens_are_scrubbed() {
        for (text, expected) in [
            ("é 'https://a/b?sv=1&SIG=a%2Fb+c=&sp=r' failed", "é 'https://a/b?sv=1&***&sp=r' failed"),
            ("b%3Fsig%3Dabc and sig=def", "b%3F*** and ***"),
            ("token \"eyJhbGc.eyJhdWQ.c2ln\"\r\n\tin KeyJson column", "token \"***\" in KeyJson column"),
        ] {
            assert_eq!(scrub(text), expected);
        }
        assert_eq!(scrub(&"é".repeat(5 * MESSAGE_CHARS)).chars().count(), MESSAGE_CHARS);
    }
}
