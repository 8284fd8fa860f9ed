//! The part of a listening source that outlives a reload, and the settings that a reload replaces in it.
//!
//! A record must meet one config whole, so the settings change only during a pause, in which the source holds
//! nothing that it has cut by the old ones. Its connections stay open meanwhile.

use std::mem::{Discriminant, discriminant};
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustls::ServerConfig;
use secrecy::SecretString;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::bodies::Line;
use super::guard::{Guard, TableRule};
use super::ports::Port;
use super::setting::Setting;
use super::{Intake, tls};
use crate::config::{Access, Source, SourceKind, Tls};
use crate::flow::{Origin, SourceRules};
use crate::limits;

pub struct Endpoint {
    pub(super) stop: CancellationToken,
    pub(super) threads: usize,
    pub(super) spool_folder: Arc<Path>,
    pub(super) line: Arc<Line>,
    /// A source that gathers its senders' records subscribes, and answers `Pausing` with `Paused`.
    pub(super) phase: watch::Sender<Phase>,
    /// The most that `max_connections` can become, since an HTTP server's own limit is fixed.
    pub(super) connection_capacity: usize,
    profile: watch::Sender<Arc<Profile>>,
    shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Running,
    Pausing,
    Paused,
}

/// A listener's settings under one config.
pub(super) struct Profile {
    pub intake: Intake,
    pub rules: Arc<SourceRules>,
    pub guard: Guard,
    pub tables: TableRule,
    pub token: Option<SecretString>,
    pub idle_limit: Duration,
    pub version: Option<String>,
    pub index_field: Option<Arc<str>>,
    tls: Option<Tls>,
}

/// What cannot change under an open connection.
#[derive(PartialEq)]
struct Shape {
    kind: Discriminant<SourceKind>,
    ports: Vec<Port>,
    has_tls: bool,
    /// The authorities that have vouched for the connections.
    client_ca: Option<Vec<u8>>,
}

impl Shape {
    fn of(source: &Source, access: Access) -> Self {
        let client_ca = access.tls.and_then(|tls| tls.client_ca.as_ref());
        Self {
            kind: discriminant(&source.kind),
            ports: Port::all_of(source).collect(),
            has_tls: access.tls.is_some(),
            client_ca: client_ca.map(|path| std::fs::read(path).unwrap_or_default()),
        }
    }
}

impl Profile {
    /// `what` is what the peer sent, such as "a datagram".
    pub fn origin(&self, what: &str, peer: IpAddr) -> Arc<Origin> {
        Arc::new(Origin::of_peer(what, Some(peer), self.tables.for_sender(Some(peer))))
    }

    fn new(source: &Source, setting: &Setting, before: Option<&Self>) -> Arc<Self> {
        let (http, access) = (source.kind.http(), source.kind.access().expect("it listens"));
        let token = http.and_then(|http| http.token.clone());
        let idle_limit = match &source.kind {
            SourceKind::Syslog(socket) | SourceKind::Tcp(socket) => {
                let address = socket.listen.0;
                if !address.ip().is_loopback()
                    && access.allowed_networks.is_none()
                    && !access.requires_certificate()
                {
                    tracing::warn!(
                        "source `{}`: anyone who can reach {address} can send logs: set `allowed_networks`",
                        source.name
                    );
                }
                socket.idle_limit()
            }
            _ => Duration::MAX,
        };
        Arc::new(Self {
            intake: setting.intake.clone(),
            rules: setting.rules.clone(),
            guard: Guard::new(access, setting, before.map(|before| &before.guard)),
            tables: TableRule::new(access, token.is_some()),
            token,
            idle_limit,
            version: http.and_then(|http| http.version.clone()),
            index_field: http.and_then(|http| http.index_field.as_deref()).map(Arc::from),
            tls: access.tls.cloned(),
        })
    }
}

impl Endpoint {
    /// `None` if the source does not listen.
    pub(super) fn new(source: &Source, setting: &Setting) -> Option<Arc<Self>> {
        let shape = Shape::of(source, source.kind.access()?);
        let profile = Profile::new(source, setting, None);
        Some(Arc::new(Self {
            stop: setting.stop.clone(),
            threads: setting.threads,
            spool_folder: setting.spool_folder.clone(),
            line: Line::new(&setting.bodies, setting.stop.clone()),
            phase: watch::Sender::new(Phase::Running),
            connection_capacity: profile.guard.max_connections.max(Guard::limit_for(limits::CONNECTIONS)),
            profile: watch::Sender::new(profile),
            shape,
        }))
    }

    pub(super) fn profile(&self) -> Arc<Profile> {
        self.profile.borrow().clone()
    }

    pub(super) fn profiles(&self) -> watch::Receiver<Arc<Profile>> {
        self.profile.subscribe()
    }

    /// Its certificate is that of whichever files the settings name.
    pub(super) fn tls_config(&self) -> Result<Option<ServerConfig>> {
        let profiles = self.profiles();
        let files = move || profiles.borrow().tls.clone().expect("TLS is part of the shape");
        self.shape.has_tls.then(|| tls::following(files)).transpose()
    }

    /// Whether it can take the source's settings and keep its connections.
    pub fn can_become(&self, source: &Source) -> bool {
        source.kind.access().is_some_and(|access| {
            let limit = access.max_connections.map_or(0, |limit| Guard::limit_for(limit.get()));
            Shape::of(source, access) == self.shape
                && (source.kind.http().is_none() || limit <= self.connection_capacity)
        })
    }

    /// Returns once the engine has all that was cut by the present settings. It gets no more until the source resumes.
    pub async fn pause(&self) {
        self.line.pause().await;
        if self.phase.send(Phase::Pausing).is_ok() {
            _ = self.phase.subscribe().wait_for(|phase| *phase == Phase::Paused).await;
        }
    }

    /// Only during a pause, and for a source that it [can become](Self::can_become).
    pub fn take_settings(&self, source: &Source, setting: &Setting) {
        self.profile.send_replace(Profile::new(source, setting, Some(&self.profile())));
    }

    pub fn resume(&self) {
        self.line.resume();
        self.phase.send_replace(Phase::Running);
    }
}
