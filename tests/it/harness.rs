//! Runs adxflow in a scratch folder.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Sandbox {
    dir: TempDir,
    started: AtomicU32,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), started: AtomicU32::new(0) }
    }

    /// With a copy of a folder in `tests/fixtures` as its data folder.
    pub fn with_data_folder(fixture: &str) -> Self {
        let (sandbox, root) =
            (Self::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture));
        for entry in walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.path().is_file())
        {
            let name = entry.path().strip_prefix(&root).unwrap().display();
            sandbox.write(&format!("adxflow-data/{name}"), fs::read(entry.path()).unwrap());
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// The files under a folder, in order.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path(folder)).sort_by_file_name().into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
    }

    /// No variable of the machine reaches the program, so neither can a credential.
    pub fn start_with(&self, args: &[&str], variables: &[(&str, &str)]) -> Running {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] = ["out", "err"].map(|stream| self.path(&format!(".{number}.{stream}")));
        let child = Command::new(env!("CARGO_BIN_EXE_adxflow"))
            .args(args)
            .current_dir(self.dir.path())
            .env_clear()
            .envs(variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap())
            .spawn()
            .unwrap();
        Running { child, stdout, stderr }
    }

    pub fn start(&self, args: &[&str]) -> Running {
        self.start_with(args, &[])
    }

    /// Starts a `run` with an HTTP source on a free port, and returns its address too.
    pub fn collector(&self, args: &[&str]) -> (Running, String) {
        let running = self.start(&[args, &["--listen", "127.0.0.1:0"]].concat());
        let address = running.address();
        (running, address)
    }

    pub fn run(&self, args: &[&str]) -> Finished {
        self.start(args).finish()
    }

    /// Runs a query on the embedded cluster of the default data folder.
    #[track_caller]
    pub fn query(&self, text: &str) -> Vec<Value> {
        self.run(&["query", text, "--output", "json"]).exits(0).json_lines()
    }

    pub fn dead_letters(&self) -> Vec<Value> {
        self.run(&["queue", "dead"]).exits(0).json_lines()
    }

    /// Rewrites each record of the manifest, with a checksum that fits.
    #[track_caller]
    pub fn edit_manifest(&self, pattern: &str, replacement: &str) {
        let (old, mut new) = (fs::read(self.path("adxflow-data/manifest.log")).unwrap(), Vec::new());
        let (mut rest, pattern) = (&old[..], regex::bytes::Regex::new(pattern).unwrap());
        while let Some((head, after)) = rest.split_first_chunk::<12>() {
            let payload;
            (payload, rest) = after.split_at(u32::from_le_bytes(head.as_chunks().0[1]) as usize);
            let payload = pattern.replace_all(payload, replacement.as_bytes());
            let len = (payload.len() as u32).to_le_bytes();
            let crc = crc32fast::hash(&[&[0; 8], &len[..], &payload].concat());
            new.extend([&head[..4], &len, &crc.to_le_bytes(), &payload].concat());
        }
        assert!(new != old, "nothing matches {pattern}");
        self.write("adxflow-data/manifest.log", new);
    }

    /// The rows of a table in `--out out`, in the order they were written.
    pub fn rows(&self, table: &str) -> Vec<Value> {
        self.files(&format!("out/{table}")).iter().flat_map(|path| read_parquet(path)).collect()
    }
}

/// Read by the `parquet` crate's own record reader, which shares nothing with our writer's pages.
pub fn read_parquet(path: &Path) -> Vec<Value> {
    use parquet::file::reader::SerializedFileReader;
    use parquet::record::Field;
    let cell = |field: &Field| match field {
        Field::Null => Value::Null,
        Field::Bool(value) => (*value).into(),
        Field::Int(value) => (*value).into(),
        Field::Long(value) | Field::TimestampMicros(value) => (*value).into(),
        Field::Double(value) => (*value).into(),
        Field::Str(value) => value.as_str().into(),
        other => other.to_string().into(),
    };
    let rows = SerializedFileReader::new(File::open(path).unwrap()).unwrap().into_iter().map(Result::unwrap);
    rows.map(|row| row.get_column_iter().map(|(name, field)| (name.clone(), cell(field))).collect()).collect()
}

/// A process that is killed when dropped.
pub struct Running {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    pub fn feed(&mut self, input: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    pub fn output(&self) -> String {
        [&self.stdout, &self.stderr].map(|path| fs::read_to_string(path).unwrap()).concat()
    }

    /// The `host:port` of the first URL that it prints.
    #[track_caller]
    pub fn address(&self) -> String {
        let find = || {
            let output = self.output();
            let line = output
                .split_inclusive('\n')
                .find(|line| line.contains("listening on http://") && line.ends_with('\n'))?;
            let address = line
                .split_once("http://")?
                .1
                .split(|c: char| !c.is_ascii_digit() && !".:".contains(c))
                .next()?;
            Some(address.to_owned())
        };
        poll(find).unwrap_or_else(|| panic!("it never listened:\n{}", self.output()))
    }

    /// Closes its input and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        self.wait()
    }

    #[track_caller]
    pub fn signal(mut self, name: &str) -> Finished {
        self.notify(name);
        self.wait()
    }

    /// Sends a signal that it is to outlive.
    #[track_caller]
    pub fn notify(&self, name: &str) {
        let sent = Command::new("kill").args([&format!("-{name}"), &self.id().to_string()]).status();
        assert!(sent.unwrap().success());
    }

    /// The most memory that it has had so far, in bytes.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        1024 * line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    fn wait(&mut self) -> Finished {
        let status = poll(|| self.child.try_wait().unwrap())
            .unwrap_or_else(|| panic!("it never ended:\n{}", self.output()));
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|path| fs::read_to_string(path).unwrap());
        Finished { code: status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn poll<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(found) = look() {
            return Some(found);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    None
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    assert!(poll(|| holds().then_some(())).is_some(), "it never came true that {what}");
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

/// Fails if the connection does, as it will when a collector is killed.
pub fn try_post(address: &str, path: &str, headers: &[&str], body: &[u8]) -> std::io::Result<Reply> {
    request("POST", address, path, headers, body)
}

pub fn request(
    method: &str,
    address: &str,
    path: &str,
    headers: &[&str],
    body: &[u8],
) -> std::io::Result<Reply> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let usual = [("Content-Length", body.len().to_string()), ("Host", address.to_owned())];
    let usual = usual.iter().filter(|(name, _)| !headers.iter().any(|header| header.starts_with(name)));
    let usual = usual.map(|(name, value)| format!("{name}: {value}\r\n"));
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).chain(usual).collect();
    let head = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n");
    // A refusal may come before the body has been read.
    _ = stream.write_all(&[head.as_bytes(), body].concat());
    let mut reply = Vec::new();
    let read = stream.read_to_end(&mut reply);
    let reply = String::from_utf8_lossy(&reply);
    let Some((head, body)) = reply.split_once("\r\n\r\n") else {
        return Err(read.err().unwrap_or_else(|| std::io::ErrorKind::UnexpectedEof.into()));
    };
    Ok(Reply { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.to_owned() })
}

pub fn post(address: &str, path: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
    try_post(address, path, headers, body.as_ref()).unwrap()
}

/// An address at which nothing listens yet.
pub fn free_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// Text that does not compress.
pub fn noise(seed: u64, len: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric()).take(len).collect()
}

/// Lines of `{"n":…}`.
pub fn numbered(numbers: std::ops::Range<u64>) -> String {
    numbers.map(|n| format!("{{\"n\":{n},\"text\":\"event number {n}\"}}\n")).collect()
}

/// Rows of an inferred table whose events had no time, less the time of their arrival, which each must have.
#[track_caller]
pub fn untimed(mut rows: Vec<Value>) -> Vec<Value> {
    for row in &mut rows {
        assert!(
            row.as_object_mut().unwrap().remove("Timestamp").is_some_and(|time| !time.is_null()),
            "{row}"
        );
    }
    rows
}

pub fn numbers(rows: &[Value]) -> Vec<u64> {
    rows.iter().map(|row| row["n"].as_u64().unwrap()).collect()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Stored text, less the one signed URL that a ticket may hold.
pub fn without_status_tables(text: &str) -> String {
    regex::Regex::new(r#""table":"http://[\d.:]+/status\?[^"]*""#).unwrap().replace_all(text, "").into_owned()
}
