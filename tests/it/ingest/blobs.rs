//! Blobs in a stand-in for Azure Storage. tests/interop has the real servers.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Loader, report};
use crate::faults::send;
use crate::gateway::{Gateway, reply};

const MODIFIED: &str = "Mon, 01 Jan 2024 00:00:00 GMT";

/// Lists `0.csv`, `1.csv` and so on, one a page. Each has the row of its number, and `metadata`.
pub fn storage(count: u64, metadata: &'static [(&str, &str)]) -> Gateway {
    Gateway::start(None, move |request| {
        let url = url::Url::parse(&format!("http://storage{}", request.target)).unwrap();
        let Some(name) = url.path().strip_prefix("/account/container/") else {
            let n =
                url.query_pairs().find(|(name, _)| name == "marker").map_or(0, |(_, n)| n.parse().unwrap());
            let next = if n + 1 < count { (n + 1).to_string() } else { String::new() };
            let blob = format!(
                "<Name>{n}.csv</Name><Properties><Last-Modified>{MODIFIED}</Last-Modified><Etag>1</Etag>\
                 <Content-Length>4</Content-Length><Content-Type>text/csv</Content-Type></Properties>"
            );
            return reply(
                200,
                format!(
                    "<Results><Blobs><Blob>{blob}</Blob></Blobs><NextMarker>{next}</NextMarker></Results>"
                ),
            );
        };
        let headers =
            [("etag", "\"1\""), ("last-modified", MODIFIED)].into_iter().chain(metadata.iter().copied());
        let headers: Vec<_> = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let mut answer = Vec::new();
        send(&mut answer, "HTTP/1.1 200 OK", &headers, format!("{},x\n", &name[..1]).as_bytes()).unwrap();
        answer
    })
}

pub fn source(storage: &Gateway, suffix: &str) -> String {
    format!("-source:http://{}/account/container{suffix}", storage.address)
}

fn sas(lifetime: SignedDuration) -> String {
    format!("?se={:.0}&sig=s3cret", Timestamp::now() + lifetime)
}

#[test]
fn blobs_go_by_reference_with_their_metadata_and_are_kept() {
    let metadata =
        &[("x-ms-meta-rawSizeBytes", "1234"), ("x-ms-meta-KustoCreationTimeUtc", "2020-01-02 03:04:05")];
    let (loader, storage) = (Loader::new(), storage(3, metadata));
    let front = loader.front(|_, _| None);
    let source = source(&storage, &sas(SignedDuration::from_hours(2)));
    loader.load_into(&front.url, &[&source, "-creationTimePattern:'no'yyyy'where'"]).exits(0);
    assert_eq!(loader.numbers(), [0, 1, 2]);
    assert!(front.gateway.requests("/blobs").is_empty());
    let message = &front.messages()[0];
    assert_eq!([&message["RetainBlobOnSuccess"], &message["RawDataSize"]], [&json!(true), &json!(1234)]);
    assert_eq!(message["AdditionalProperties"]["creationTime"], "2020-01-02T03:04:05Z");
}

#[test]
fn an_oversized_blob_is_named_before_anything_is_sent() {
    let (loader, storage) =
        (Loader::new(), storage(1, &[("x-ms-meta-kustoUncompressedSizeBytes", "7000000000")]));
    loader.load(&[&source(&storage, "")]).exits(1).says("container/0.csv: it holds 7.0 GB");
    assert!(loader.numbers().is_empty());
    loader.load(&[&source(&storage, ""), "-noSizeLimit:true"]).exits(0);
}

#[test]
fn a_sas_must_outlast_the_timeout_at_the_start_and_at_each_message() {
    let (loader, storage) = (Loader::new(), storage(9, &[]));
    let lasting = |seconds| source(&storage, &sas(SignedDuration::from_secs(seconds)));
    let expired = report(&loader.load(&[&lasting(-5), "--output=json"]).exits(1));
    assert!(expired["stopped"].as_str().unwrap().contains("expired at"));
    loader.load(&[&lasting(600)]).exits(1).says("-ingestTimeout");
    assert!(storage.requests("").is_empty());

    let finished = loader
        .load(&[&lasting(3606), "-rateCount:1", "-v"])
        .exits(1)
        .says("Stopped: the SAS")
        .says("not sent");
    assert!(!format!("{finished:?}").contains("s3cret"));
    loader.load(&[&lasting(7200)]).exits(0);
    assert_eq!(loader.numbers(), Vec::from_iter(0..9));
}

#[test]
fn a_key_that_the_cluster_repeats_is_not_shown_or_stored() {
    let (loader, storage, key) = (Loader::new(), storage(1, &[]), "czNjcmV0");
    let front =
        loader.front(|request, _| request.text().contains(".ingest").then(|| reply(400, request.text())));
    let finished = loader.load_into(&front.url, &[&source(&storage, &format!(";{key}")), "-forceSync", "-v"]);
    assert!(front.commands()[0].contains(&format!("0.csv;{key}'")));
    assert!(!format!("{:?}", finished.exits(1).says("0.csv;***")).contains(key));
    assert!(
        loader
            .sandbox
            .files("state")
            .iter()
            .all(|file| !std::fs::read_to_string(file).unwrap().contains(key))
    );
}
