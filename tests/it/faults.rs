//! `adxflow local` behind a loopback proxy that fails the calls a test chooses.
//!
//! The cluster builds its storage URLs from the `Host` header, so storage calls come through the proxy too.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::harness::{Finished, Running, Sandbox, numbered, numbers, request};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Resources,
    /// Any other command or query.
    Command,
    Upload,
    InsertRow,
    Post,
    ReadRow,
    StatusQueue,
    Stream,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub call: Call,
    pub method: String,
    /// The path and query.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The ingestion message of a [`Call::Post`].
    pub fn message(&self) -> Value {
        let text = str::from_utf8(&self.body).unwrap().split(['<', '>']).max_by_key(|piece| piece.len());
        serde_json::from_slice(&BASE64_STANDARD.decode(text.unwrap()).unwrap()).unwrap()
    }
}

pub enum Fault {
    /// The cluster never sees the request.
    Answer(Answer),
    /// The request is read, and the connection closed without the cluster seeing it.
    HangUp,
    /// The cluster acts on the request, and the connection is closed instead of its answer.
    LoseAnswer,
    /// The request is read, and nothing more happens until the client gives up.
    Silence,
    /// The cluster's answer has its body changed.
    Rewrite(Box<dyn FnOnce(String) -> String + Send>),
}

#[derive(Default)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Fault {
    pub fn status(status: u16) -> Self {
        Self::Answer(Answer { status, ..Answer::default() })
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::Answer(Answer { status, body: body.to_string(), ..Answer::default() })
    }
}

type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

#[derive(Default)]
struct Script {
    rules: Vec<Rule>,
    seen: Vec<Request>,
}

pub struct FaultyCluster {
    /// The cluster's folder. Its `query` goes round the proxy.
    pub sandbox: Sandbox,
    pub url: String,
    script: Arc<Mutex<Script>>,
    process: Running,
}

impl FaultyCluster {
    /// With the table `T` in the database `logs`.
    pub fn with_table(columns: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.query(&format!(".create table T ({columns})"));
        let process = sandbox.start(&["local", "--listen", "127.0.0.1:0"]);
        let (upstream, listener) = (process.address(), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (upstream, script) = (upstream.clone(), shared.clone());
                thread::spawn(move || serve(connection, &upstream, &script));
            }
        });
        Self { sandbox, url, script, process }
    }

    /// The arguments of a `run` into `T`, followed by `more`.
    pub fn run_args<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        [&["run", "--endpoint", &self.url, "--database", "logs", "--table", "T"], more].concat()
    }

    /// Runs over `in.json`, with the target's `properties` as `key=value`.
    pub fn load(&self, sandbox: &Sandbox, properties: &[&str]) -> Finished {
        let flags: Vec<_> =
            properties.iter().map(|setting| format!("--set=targets.0.properties.{setting}")).collect();
        let flags: Vec<_> = flags.iter().map(String::as_str).chain(["in.json"]).collect();
        sandbox.run(&self.run_args(&flags))
    }

    /// Of the rules that give a request a fault, the oldest wins.
    pub fn inject(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        self.script.lock().unwrap().rules.push(Box::new(rule));
    }

    /// Fails the next `times` calls of one kind.
    pub fn fail(&self, call: Call, times: usize, fault: impl Fn() -> Fault + Send + 'static) {
        let mut left = 0..times;
        self.inject(move |request| (request.call == call && left.next().is_some()).then(&fault));
    }

    /// Replaces the faults that the cluster itself has.
    pub fn suffer(&self, faults: Value) {
        self.control("PUT", "/faults", &faults.to_string());
    }

    /// Has the cluster list a new container and a new status table.
    pub fn rotate(&self) {
        self.control("POST", "/rotate", "");
    }

    fn control(&self, method: &str, path: &str, body: &str) {
        let reply = request(method, &self.process.address(), path, &[], body.as_bytes()).unwrap();
        assert_eq!(reply.status, 204, "{reply:?}");
    }

    pub fn heal(&self) {
        self.script.lock().unwrap().rules.clear();
    }

    pub fn requests(&self, call: Call) -> Vec<Request> {
        self.script.lock().unwrap().seen.iter().filter(|request| request.call == call).cloned().collect()
    }

    /// The column `n` of `T`, sorted.
    pub fn numbers(&self) -> Vec<u64> {
        let mut found = numbers(&self.sandbox.query("T"));
        found.sort_unstable();
        found
    }
}

/// A cluster with an empty `T`, and a folder whose `in.json` has the events 0 to 2.
pub fn scene() -> (FaultyCluster, Sandbox) {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", numbered(0..3));
    (FaultyCluster::with_table("n:long,text:string"), sandbox)
}

/// One exchange a connection.
fn serve(mut client: TcpStream, upstream: &str, script: &Mutex<Script>) -> io::Result<()> {
    let request = read_request(&client)?;
    let fault = {
        let mut script = script.lock().unwrap();
        script.seen.push(request.clone());
        script.rules.iter_mut().find_map(|rule| rule(&request))
    };
    let answer = match fault {
        None => forward(&request, upstream)?,
        Some(Fault::Answer(answer)) => answer,
        Some(Fault::HangUp) => return Ok(()),
        Some(Fault::LoseAnswer) => return forward(&request, upstream).map(drop),
        Some(Fault::Silence) => return client.read_to_end(&mut Vec::new()).map(drop),
        Some(Fault::Rewrite(change)) => {
            let answer = forward(&request, upstream)?;
            Answer { body: change(answer.body), ..answer }
        }
    };
    send(&client, &format!("HTTP/1.1 {} -", answer.status), &answer.headers, answer.body.as_bytes())
}

fn read_request(client: &TcpStream) -> io::Result<Request> {
    let Wire { start, headers, body } = receive(client)?;
    let (method, target) = (start[0].clone(), start[1].clone());
    let call = match target.split('?').next().unwrap() {
        _ if method == "PUT" => Call::Upload,
        "/ingest/messages" => Call::Post,
        path if path.starts_with("/status") && method == "POST" => Call::InsertRow,
        path if path.starts_with("/status") => Call::ReadRow,
        path if path.contains("/messages") => Call::StatusQueue,
        path if path.starts_with("/v1/rest/ingest/") => Call::Stream,
        _ if String::from_utf8_lossy(&body).contains(".get ingestion resources") => Call::Resources,
        _ => Call::Command,
    };
    Ok(Request { call, method, target, headers, body })
}

fn forward(request: &Request, upstream: &str) -> io::Result<Answer> {
    let cluster = TcpStream::connect(upstream)?;
    let start = format!("{} {} HTTP/1.1", request.method, request.target);
    send(&cluster, &start, &request.headers, &request.body)?;
    let Wire { start, headers, body } = receive(&cluster)?;
    Ok(Answer { status: start[1].parse().unwrap(), headers, body: String::from_utf8(body).unwrap() })
}

/// A request or an answer, less the headers that frame it.
pub struct Wire {
    pub start: Vec<String>,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub fn send(
    mut stream: impl Write,
    start: &str,
    headers: &[(String, String)],
    body: &[u8],
) -> io::Result<()> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("{start}\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n", body.len());
    stream.write_all(&[head.as_bytes(), body].concat())
}

pub fn receive(stream: impl Read) -> io::Result<Wire> {
    let reader = &mut BufReader::new(stream);
    let start = read_line(reader)?.split(' ').map(str::to_owned).collect();
    let (mut headers, mut length, mut is_chunked) = (Vec::new(), 0, false);
    while let Some((name, value)) = read_line(reader)?.split_once(": ") {
        match name.to_lowercase().as_str() {
            "content-length" => length = value.parse().unwrap(),
            "transfer-encoding" => is_chunked = true,
            "connection" => {}
            name => headers.push((name.to_owned(), value.to_owned())),
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    while is_chunked {
        let length = u64::from_str_radix(&read_line(reader)?, 16).unwrap();
        reader.take(length).read_to_end(&mut body)?;
        read_line(reader)?;
        is_chunked = length > 0;
    }
    Ok(Wire { start, headers, body })
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    reader.lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}
