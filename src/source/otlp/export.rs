//! One export request, over HTTP or gRPC.

use std::net::IpAddr;
use std::sync::Arc;

use actix_web::http::StatusCode;
use http_body_util::BodyExt;
use tonic::codegen::http::{HeaderValue, Method, Request, Response};

use super::reply::Encoding;
use super::{json, protobuf};
use crate::flow::Chunk;
use crate::metrics::Incident;
use crate::source::http::{Body, ChunkWriter, Declared, Listener, Outcome, REWRITTEN, Refusal};

/// Where OpenTelemetry's own exporter for Azure Data Explorer puts logs.
pub const TABLE: &str = "OTELLogs";
const HTTP_PATH: &str = "/v1/logs";
const GRPC_PATH: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";

/// No request in protobuf starts with a brace.
pub fn rehearse(body: &[u8], empty: Chunk) -> anyhow::Result<Vec<Chunk>> {
    let write = if body.starts_with(b"{") { json::write } else { protobuf::write };
    Ok(ChunkWriter::alone(empty, |out| write(body, out))?.0)
}

pub(super) async fn handle(
    listener: Arc<Listener>,
    peer: IpAddr,
    request: Request<tonic::body::Body>,
) -> Response<tonic::body::Body> {
    let encoding = request.headers().get("content-type").and_then(|value| Encoding::of(value.as_bytes()));
    let answer = encoding.unwrap_or(Encoding::Json);
    match take(&listener, peer, request, encoding).await {
        Ok(outcome) => answer.success(outcome),
        Err(refusal) => answer.failure(&refusal),
    }
}

async fn take(
    listener: &Arc<Listener>,
    peer: IpAddr,
    request: Request<tonic::body::Body>,
    encoding: Option<Encoding>,
) -> Result<Outcome, Refusal> {
    let (head, stream) = request.into_parts();
    let header = |name: &str| head.headers.get(name).map(HeaderValue::as_bytes);
    // A reload may have changed the networks since the connection was let in.
    if !listener.endpoint.profile().guard.allows(peer) {
        return Err(Refusal::Other(StatusCode::FORBIDDEN, Incident::NotAllowed.to_string()));
    }
    let access = listener.access_control.access(header("authorization"), Some(peer))?;
    let is_grpc = encoding == Some(Encoding::Grpc);
    let (path, compression) =
        if is_grpc { (GRPC_PATH, "grpc-encoding") } else { (HTTP_PATH, "content-encoding") };
    if head.uri.path().trim_end_matches('/') != path {
        return Err(Refusal::NoSuchPath(path));
    }
    if head.method != Method::POST {
        return Err(Refusal::NotPost);
    }
    let encoding = encoding.ok_or_else(|| {
        let reason = "Content-Type must be application/x-protobuf or application/json";
        Refusal::Other(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason.into())
    })?;

    let table = listener.knows_table(TABLE, &access).then(|| TABLE.to_owned());
    let mut stream = stream.into_data_stream();
    let origin = listener.admit(Some(peer), table, access, &mut stream).await?;
    let weight = if encoding == Encoding::Json { json::WEIGHT } else { REWRITTEN };
    let declared = Declared { encoding: header(compression), length: header("content-length") };
    let body = Body::receive(declared, stream, &listener.endpoint, weight).await?;
    let body = if is_grpc { body.into_grpc_message()? } else { body };
    let rewrite = move |body: &[u8], out: &mut ChunkWriter| match encoding {
        Encoding::Json => json::write(body, out),
        Encoding::Protobuf | Encoding::Grpc => protobuf::write(body, out),
    };
    let (load, ()) = listener.rewrite(body, origin, rewrite).await?;
    listener.submit(load).await
}
