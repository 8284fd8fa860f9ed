//! Sizes, durations and addresses, as people write them.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use jiff::SpanRelativeTo;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Error, TimePattern};

/// Bytes, from `32MB`, `32 MB`, `32MiB` or a bare number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub u64);

impl Size {
    pub fn bytes(self) -> usize {
        self.0.try_into().unwrap_or(usize::MAX)
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let size: Result<bytesize::ByteSize, _> = text.parse();
        size.map(|size| Self(size.0))
            .map_err(|_| Error::new(format!("`{text}` is not a size: write 32MB, or bytes")))
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const MB: u64 = 1_000_000;
        let (number, unit) = if self.0.is_multiple_of(MB) { (self.0 / MB, "MB") } else { (self.0, "") };
        serializer.collect_str(&format_args!("{number}{unit}"))
    }
}

/// A duration, from `30s`, `5m`, `1h30m`, `250ms` or a bare number of seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

impl Span {
    /// Longer ones would overflow a clock.
    const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let with_unit = || {
            let span: jiff::Span = text.parse().ok()?;
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        };
        let duration =
            text.parse().map_or_else(|_| with_unit(), |seconds| Duration::try_from_secs_f64(seconds).ok());
        (duration.filter(|duration| *duration <= Self::LONGEST).map(Self))
            .ok_or_else(|| Error::new(format!("`{text}` is not a duration: write 30s, 5m, or seconds")))
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:?}", self.0))
    }
}

/// An address to listen on. A bare port means loopback.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Listen(pub SocketAddr);

impl FromStr for Listen {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let address = match text.trim_start_matches(':').parse::<u16>() {
            Ok(port) if !text.starts_with("::") => Some((Ipv4Addr::LOCALHOST, port).into()),
            _ => text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6)),
        };
        address
            .map(Self)
            .ok_or_else(|| Error::new(format!("`{text}` is not an address: write 127.0.0.1:8080")))
    }
}

/// An IANA name, or `local`. `None` is UTC.
pub fn time_zone(name: &str) -> Result<Option<TimeZone>, Error> {
    match name {
        "UTC" | "utc" => Ok(None),
        "local" => Ok(Some(TimeZone::system())),
        _ => TimeZone::get(name).map(Some).map_err(|_| {
            Error::new(format!("`{name}` is not a time zone: write a name such as Europe/Paris, or `local`"))
        }),
    }
}

macro_rules! deserialize_from_text {
    ($($unit:ty),*) => {$(
        impl<'de> Deserialize<'de> for $unit {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

deserialize_from_text!(Size, Span, Listen, TimePattern);
