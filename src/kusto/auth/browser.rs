//! A visit to the sign-in page, which sends the browser back to a loopback port with a code (RFC 8252).

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::{Url, form_urlencoded};
use uuid::Uuid;

use crate::kusto::credentials::variable;
use crate::kusto::error::labelled;
use crate::kusto::{Error, ErrorKind};

/// A browser opens spare connections on which it sends nothing.
const REQUEST_WAIT: Duration = Duration::from_secs(2);
const REQUEST_BYTES: u64 = 64 << 10;
const PAGE: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n\
    You can close this page and go back to adxflow.\n";

pub(super) struct Visit {
    listener: TcpListener,
    state: String,
    pub redirect: String,
    /// Proves that whoever redeems the code began the visit.
    pub verifier: String,
}

impl Visit {
    /// `None` if this machine shows no browser.
    pub async fn start(mut page: Url) -> Option<Self> {
        let opener = variable("BROWSER").or_else(|| system_opener().map(str::to_owned))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.ok()?;
        let redirect = format!("http://localhost:{}", listener.local_addr().ok()?.port());
        let (state, verifier) = (Uuid::new_v4().to_string(), format!("{}{}", Uuid::new_v4(), Uuid::new_v4()));
        page.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("redirect_uri", &redirect),
            ("state", &state),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
            ("code_challenge_method", "S256"),
        ]);
        let mut command = tokio::process::Command::new(opener);
        command
            .arg(page.as_str())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        tracing::info!("sign in with the browser that has opened, or open {page}");
        Some(Self { listener, state, redirect, verifier })
    }

    pub async fn code(&self) -> Result<String, Error> {
        loop {
            let (stream, _) =
                self.listener.accept().await.map_err(|error| Error::transient(error.to_string()))?;
            let Ok(Some(mut query)) = tokio::time::timeout(REQUEST_WAIT, answer(stream)).await else {
                continue;
            };
            if query.get("state") == Some(&self.state) {
                return query.remove("code").ok_or_else(|| {
                    let field = |name| query.get(name).map_or("", String::as_str);
                    Error::new(
                        ErrorKind::Unauthenticated,
                        labelled(field("error"), field("error_description")),
                    )
                });
            }
        }
    }
}

fn system_opener() -> Option<&'static str> {
    if cfg!(target_os = "macos") {
        return Some("open");
    }
    variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY")).map(|_| "xdg-open")
}

/// Returns the request's query.
async fn answer(mut stream: TcpStream) -> Option<HashMap<String, String>> {
    let mut lines = BufReader::new((&mut stream).take(REQUEST_BYTES)).lines();
    let start = lines.next_line().await.ok()??;
    while lines.next_line().await.ok()?.is_some_and(|header| !header.is_empty()) {}
    _ = stream.write_all(PAGE).await;
    let (_, query) = start.split(' ').nth(1)?.split_once('?')?;
    Some(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
}
