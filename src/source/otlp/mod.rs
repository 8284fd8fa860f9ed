//! The OpenTelemetry source: logs over HTTP, as protobuf or JSON, and over gRPC, all on one port.

mod connection;
mod export;
mod json;
mod protobuf;
mod reply;
mod rows;
mod server;
mod tape;
mod wire;

pub use export::{TABLE, rehearse};
pub use server::start;
