//! A loopback HTTP server, with or without TLS, that answers as a test says or relays to another server.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::faults::{Wire, receive, send};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and query.
    pub target: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    fn read(stream: impl Read) -> Option<Self> {
        let Wire { start, headers, body } = receive(stream).ok()?;
        Some(Self {
            method: start[0].clone(),
            target: start[1].clone(),
            headers: HashMap::from_iter(headers),
            body,
        })
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The whole reply of the server at `address`, or nothing if it is down.
    pub fn relay(&self, address: &str) -> Vec<u8> {
        self.relay_as(address, address)
    }

    pub fn relay_as(&self, address: &str, host: &str) -> Vec<u8> {
        let mut headers = self.headers.clone();
        headers.insert("host".into(), host.into());
        let start = format!("{} {} HTTP/1.1", self.method, self.target);
        let mut reply = Vec::new();
        _ = TcpStream::connect(address).and_then(|mut stream| {
            send(&stream, &start, &Vec::from_iter(headers), &self.body)?;
            stream.read_to_end(&mut reply)
        });
        reply
    }
}

pub fn reply(status: u16, body: impl ToString) -> Vec<u8> {
    let mut reply = Vec::new();
    send(&mut reply, &format!("HTTP/1.1 {status} -"), &[], body.to_string().as_bytes()).unwrap();
    reply
}

/// A private CA, and a server certificate from it.
pub struct Tls {
    pub ca_pem: String,
    pub server: Arc<ServerConfig>,
}

impl Tls {
    pub fn new(names: &[&str]) -> Self {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(rcgen::DnType::CommonName, "test CA");
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names: Vec<String> = names.iter().map(ToString::to_string).collect();
        let leaf = CertificateParams::new(names).unwrap().signed_by(&key, &ca).unwrap();
        let server = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into().unwrap());
        Self { ca_pem: ca.pem(), server: Arc::new(server.unwrap()) }
    }
}

pub struct Gateway {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Gateway {
    /// Each connection carries one request. An empty answer hangs up.
    pub fn start(tls: Option<&Tls>, answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let tls = tls.map(|tls| tls.server.clone());
        Self::listen(move |stream, requests| match &tls {
            Some(tls) => {
                let connection = ServerConnection::new(tls.clone()).unwrap();
                serve(StreamOwned::new(connection, stream), requests, &answer);
            }
            None => serve(stream, requests, &answer),
        })
    }

    /// An HTTP proxy that joins every `CONNECT` to the server at `address`, whichever host it names.
    pub fn tunnel_to(address: &str) -> Self {
        let address = address.to_owned();
        Self::listen(move |mut client, requests| {
            requests.lock().unwrap().extend(Request::read(&client));
            let mut server = TcpStream::connect(&address).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            _ = io::copy(&mut server, &mut client);
        })
    }

    fn listen(handle: impl Fn(TcpStream, &Mutex<Vec<Request>>) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gateway = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let shared = Arc::new((handle, gateway.requests.clone()));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.0(stream, &shared.1));
            }
        });
        gateway
    }

    /// Those whose path and query hold `part`.
    pub fn requests(&self, part: &str) -> Vec<Request> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.target.contains(part))
            .cloned()
            .collect()
    }
}

fn serve(
    mut stream: impl Read + Write,
    requests: &Mutex<Vec<Request>>,
    answer: impl Fn(&Request) -> Vec<u8>,
) {
    if let Some(request) = Request::read(&mut stream) {
        requests.lock().unwrap().push(request.clone());
        _ = stream.write_all(&answer(&request)).and_then(|()| stream.flush());
    }
}
