//! The `sources` block.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::node::{Content, Node};
use super::{
    Access, Charset, DEFAULT_PARSER, DateOrder, Error, KafkaSource, Listen, Multiline, Network, SocketSource,
    TimePattern, Tls, on,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// For messages, metrics and dead letters.
    pub name: String,
    /// A note for people.
    #[serde(default)]
    pub description: String,
    /// `false` turns it off.
    #[serde(default = "on")]
    pub status: bool,
    /// A type, or a name from `parsers` or the library. `auto` if unset.
    pub parser: Option<String>,
    /// Run on each of its events, in order.
    #[serde(default)]
    pub pipelines: Vec<String>,
    /// For times that name no zone: an IANA name, or `local`. UTC if unset.
    pub timezone: Option<String>,
    /// For dates such as `01/03/2026`, which are otherwise not read.
    pub date_order: Option<DateOrder>,
    /// Of its text: a WHATWG label, such as `windows-1252`. UTF-8 if unset. A byte-order mark or an HTTP `charset` beats it.
    pub encoding: Option<Charset>,
    /// Joins lines into events, such as stack traces.
    pub multiline: Option<Multiline>,
    /// Makes an event of each object in `{"Records":[…]}` or `{"records":[…]}`. If unset, it does unless the config names that key.
    pub unroll_records: Option<bool>,
    /// The keys of its type.
    #[serde(rename = "properties")]
    pub kind: SourceKind,
    /// Differs if its `type` or `properties` do.
    #[serde(skip)]
    pub fingerprint: u64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum SourceKind {
    /// Files and folders.
    File(FileSource),
    /// Standard input.
    Stdin {},
    /// Takes lines or JSON by POST.
    Http(HttpSource),
    /// Splunk's HTTP Event Collector.
    SplunkHec(HttpSource),
    /// OpenTelemetry logs.
    Otlp(HttpSource),
    /// Elasticsearch's `_bulk`.
    Elasticsearch(HttpSource),
    /// Takes the sealed blobs of targets that have a `function_app`.
    Proxy(HttpSource),
    /// Syslog over UDP, TCP or TLS.
    Syslog(SocketSource),
    /// Plain lines.
    Tcp(SocketSource),
    /// Kafka or Event Hubs.
    Kafka(Box<KafkaSource>),
}

macro_rules! over_http {
    ($http:ident) => {
        Self::Http($http)
            | Self::SplunkHec($http)
            | Self::Otlp($http)
            | Self::Elasticsearch($http)
            | Self::Proxy($http)
    };
}

impl SourceKind {
    /// `None` unless it follows files.
    pub fn followed(&self) -> Option<&FileSource> {
        if let Self::File(files @ FileSource { follow: true, .. }) = self { Some(files) } else { None }
    }

    /// Whether it takes streams of lines, and not messages that their protocol has framed.
    pub fn takes_lines(&self) -> bool {
        matches!(self, Self::File(_) | Self::Stdin {} | Self::Http(_) | Self::Tcp(_))
    }

    /// `None` if it is no listener.
    pub fn access(&self) -> Option<Access<'_>> {
        match self {
            Self::Syslog(socket) | Self::Tcp(socket) => Some(socket.access()),
            _ => self.http().map(HttpSource::access),
        }
    }

    /// `None` unless its protocol runs over HTTP.
    pub fn http(&self) -> Option<&HttpSource> {
        if let over_http!(http) = self { Some(http) } else { None }
    }

    pub fn http_mut(&mut self) -> Option<&mut HttpSource> {
        if let over_http!(http) = self { Some(http) } else { None }
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSource {
    /// Files, folders and globs. `-` is standard input.
    pub paths: Vec<String>,
    /// Globs of files to leave out. One with no `/` is for a file's own name.
    #[serde(default)]
    pub exclude: Vec<String>,
    /// With `end`, what files hold when the source first runs is not sent.
    #[serde(default)]
    pub start_from: FileStart,
    /// Sends each file whole, even if it has been sent before.
    #[serde(default)]
    pub from_start: bool,
    /// Keeps reading as files grow, appear and are rotated.
    #[serde(default)]
    pub follow: bool,
    /// Takes from each file's path the creation time of its rows' extents.
    pub creation_time_pattern: Option<TimePattern>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileStart {
    #[default]
    Beginning,
    End,
}

impl FileSource {
    fn check(&self) -> Result<(), String> {
        for pattern in &self.exclude {
            glob::Pattern::new(pattern)
                .map_err(|error| format!("`exclude`: `{pattern}` is no glob: {}", error.msg))?;
        }
        if self.follow { self.check_for_following() } else { Ok(()) }
    }

    fn check_for_following(&self) -> Result<(), String> {
        if self.creation_time_pattern.is_some() {
            return Err(
                "followed files cannot be backdated: remove `creation_time_pattern` or `follow`".into()
            );
        }
        for path in &self.paths {
            let found = std::fs::metadata(path);
            if path == "-" || found.as_ref().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
                return Err(format!(
                    "`{path}` is a pipe or a device, which is read as it comes: remove `follow`"
                ));
            }
            if found.is_err() {
                glob::Pattern::new(path).map_err(|error| format!("`{path}` is no glob: {}", error.msg))?;
            }
        }
        Ok(())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpSource {
    /// A bare port means loopback.
    pub listen: Listen,
    /// The token that senders must show.
    #[schemars(with = "Option<String>")]
    pub token: Option<SecretString>,
    /// `none` lets anyone send, on an address that is not loopback.
    pub auth: Option<Auth>,
    /// The only tables that senders may name.
    pub allowed_tables: Option<Vec<String>>,
    /// The only networks that senders may be in.
    pub allowed_networks: Option<Vec<Network>>,
    /// How many connections may be open at once. 10,000 if unset.
    pub max_connections: Option<NonZeroUsize>,
    /// Turns TLS on.
    pub tls: Option<Tls>,
    /// For `elasticsearch`: the version that it claims.
    pub version: Option<String>,
    /// For `elasticsearch`: a field to add to each document, holding its index.
    pub index_field: Option<String>,
}

impl HttpSource {
    pub fn new(listen: Listen) -> Self {
        Self {
            listen,
            token: None,
            auth: None,
            allowed_tables: None,
            allowed_networks: None,
            max_connections: None,
            tls: None,
            version: None,
            index_field: None,
        }
    }

    pub fn access(&self) -> Access<'_> {
        Access {
            tls: self.tls.as_ref(),
            allowed_networks: self.allowed_networks.as_deref(),
            allowed_tables: self.allowed_tables.as_deref(),
            max_connections: self.max_connections,
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.access().check()?;
        let requires_certificate = self.access().requires_certificate();
        match (&self.token, self.auth) {
            (Some(token), _) if token.expose_secret().is_empty() => Err("the token is empty".into()),
            (Some(_), Some(Auth::None)) => Err("`auth: none` contradicts `token`: remove one".into()),
            (None, Some(Auth::None)) if requires_certificate => {
                Err("`auth: none` contradicts `tls.client_ca`: remove one".into())
            }
            (None, None) if !requires_certificate && !self.listen.0.ip().is_loopback() => Err(format!(
                "anyone who can reach {} could send logs: \
                 set --listen-token or `token`, or `tls.client_ca`, or `auth: none`",
                self.listen.0
            )),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    /// Anyone who can reach the address may send.
    None,
}

impl Source {
    pub fn new(name: &str, kind: SourceKind) -> Self {
        Self {
            name: name.to_owned(),
            description: String::new(),
            status: true,
            parser: None,
            pipelines: Vec::new(),
            timezone: None,
            date_order: None,
            encoding: None,
            unroll_records: None,
            multiline: None,
            kind,
            fingerprint: 0,
        }
    }

    /// Whether a source of this name is made by flags, and not by a config.
    pub fn is_from_flags(name: &str) -> bool {
        matches!(name, "INPUT" | "--listen")
    }

    /// The inputs on a command line.
    pub fn of_arguments(paths: Vec<String>) -> Self {
        Self::new("INPUT", SourceKind::File(FileSource { paths, ..FileSource::default() }))
    }

    pub fn creation_time_pattern(&self) -> Option<&TimePattern> {
        if let SourceKind::File(files) = &self.kind { files.creation_time_pattern.as_ref() } else { None }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if matches!(self.kind, SourceKind::Proxy(_))
            && (self.parser.as_ref().is_some_and(|parser| parser != DEFAULT_PARSER)
                || self.timezone.is_some()
                || self.date_order.is_some()
                || !self.pipelines.is_empty())
        {
            return Err(
                "its blobs were parsed by their senders: remove `parser`, `timezone`, `date_order` and `pipelines`".into(),
            );
        }
        if self.encoding.is_some() && matches!(self.kind, SourceKind::Proxy(_) | SourceKind::Otlp(_)) {
            return Err("its protocol is always in UTF-8: remove `encoding`".into());
        }
        if self.multiline.is_some() && !self.kind.takes_lines() {
            return Err("`multiline` is for `file`, `stdin`, `http` and `tcp` sources: remove it".into());
        }
        match &self.kind {
            SourceKind::File(files) => files.check(),
            SourceKind::Syslog(socket) => socket.check_for_syslog(),
            SourceKind::Tcp(socket) => socket.check_for_lines(),
            SourceKind::Kafka(kafka) => kafka.check(),
            kind => kind.http().map_or(Ok(()), |http| {
                check_elasticsearch_keys(http, matches!(kind, SourceKind::Elasticsearch(_)))?;
                http.check()
            }),
        }
    }
}

/// Turns `{type: T, properties: P}` into `{properties: {T: P}}`. Serde's own tagged enums copy their content
/// first, and errors in a copy have no line.
pub(super) fn nest_properties_under_type(source: &mut Node) -> Result<(), Error> {
    let Content::Map(entries) = &mut source.content else { return Ok(()) };
    let mut take = |name| {
        let index = entries.iter().position(|(key, _)| key.as_text() == Some(name))?;
        Some(entries.remove(index).1).filter(|value| !matches!(value.content, Content::Null))
    };
    let kind = take("type").ok_or_else(|| Error::new("a source needs a `type`").at(&source.place))?;
    let map = |entries| Node { place: source.place.clone(), content: Content::Map(entries) };
    let properties = take("properties").unwrap_or_else(|| map(Vec::new()));
    entries.push((Node::text("properties", source.place.clone()), map(vec![(kind, properties)])));
    Ok(())
}

fn check_elasticsearch_keys(source: &HttpSource, is_elasticsearch: bool) -> Result<(), String> {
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
