//! Many, large and slow requests at once. `--memory 8MB` leaves 2 MB for their bodies.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use crate::admin::Watched;
use crate::harness::{Sandbox, eventually, gzip, numbers, post};
use crate::listeners::{connect, status};

const RUN: [&str; 7] = ["run", "--out", "out", "--schema", "n:long", "--memory", "8MB"];

/// Lines of about 1 KB, which compress far better than logs usually do.
fn padded(numbers: std::ops::Range<u64>) -> Vec<u8> {
    let padding = "secret ".repeat(140);
    numbers.map(|n| format!("{{\"n\":{n},\"text\":\"{padding}\"}}\n")).collect::<String>().into()
}

fn start_request(address: &str, header: &str) -> TcpStream {
    let mut stream = connect(address);
    write!(stream, "POST / HTTP/1.1\r\nHost: h\r\n{header}\r\n\r\n").unwrap();
    stream
}

fn post_chunked(address: &str, body: &[u8]) -> Option<u16> {
    let mut stream = start_request(address, "Transfer-Encoding: chunked");
    for piece in body.chunks(50_000).chain([&[][..]]) {
        stream.write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat()).unwrap();
    }
    status(&mut stream)
}

#[track_caller]
fn assert_has_rows(sandbox: &Sandbox, count: u64) {
    let mut found = numbers(&sandbox.rows("events"));
    found.sort_unstable();
    assert!(found.iter().copied().eq(0..count), "{} rows of {count}", found.len());
}

#[test]
fn senders_whose_bodies_do_not_fit_together_or_even_alone_are_all_served() {
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&RUN);
    let mut sent = 0;
    thread::scope(|scope| {
        for (sender, lines) in [3000; 5].into_iter().chain([700; 25]).enumerate() {
            let (address, text) = (&address, padded(sent..sent + lines));
            sent += lines;
            let send = move |encoding: &str, body: &[u8]| {
                Some(post(address, "/", &[&format!("Content-Encoding: {encoding}")], body).status)
            };
            scope.spawn(move || {
                let status = match sender % 5 {
                    0 => send("identity", &text),
                    1 => send("gzip", &gzip(text)),
                    // Its last member gives a size that is far too small.
                    2 => {
                        send("gzip", &[gzip(&text[..text.len() - 9]), gzip(&text[text.len() - 9..])].concat())
                    }
                    3 => send("zstd", &zstd::encode_all(&text[..], 1).unwrap()),
                    _ => post_chunked(address, &text),
                };
                assert_eq!(status, Some(200), "sender {sender}");
            });
        }
    });
    running.signal("TERM").exits(0);
    assert_has_rows(&sandbox, sent);
}

#[test]
fn uploads_that_stall_hold_up_nobody_and_are_taken_whole_when_they_go_on() {
    let sandbox = Sandbox::new();
    let watched = Watched::start(&sandbox, &[&RUN[1..], &["--listen", "127.0.0.1:0"]].concat());
    let address = watched.running.address();
    // The first is larger than the budget, and the last has sent next to nothing.
    let uploads = [(0..2500, 2_400_000), (2500..3700, 900_000), (3700..4900, 900_000), (4900..6000, 10)];
    let stalled = uploads.map(|(numbers, sent)| {
        let mut body = padded(numbers);
        let mut stream = start_request(&address, &format!("Content-Length: {}", body.len()));
        let rest = body.split_off(sent);
        stream.write_all(&body).unwrap();
        (stream, rest)
    });
    eventually("they have begun", || watched.scrape().sum("mailbox_bytes", "\"sources\"") > 0.0);
    assert_eq!(post(&address, "/", &[], padded(6000..6200)).status, 200);
    assert_eq!(post(&address, "/", &[], padded(6200..9000)).status, 200);

    #[cfg(target_os = "linux")]
    {
        let handles = std::fs::read_dir(format!("/proc/{}/fd", watched.running.id())).unwrap().flatten();
        let is_nameless = |path: &std::path::PathBuf| {
            path.read_link().is_ok_and(|target| target.to_string_lossy().ends_with("(deleted)"))
        };
        let kept = handles.map(|handle| handle.path()).filter(is_nameless).flat_map(std::fs::read);
        let kept = kept.collect::<Vec<_>>().concat();
        assert!(kept.len() > 2_400_000 && memchr::memmem::find(&kept, b"secret").is_none(), "{}", kept.len());
    }
    for (mut stream, rest) in stalled {
        stream.write_all(&rest).unwrap();
        assert_eq!(status(&mut stream), Some(200));
    }
    watched.wait_for("mailbox_bytes", "\"sources\"", 0);
    watched.running.signal("TERM").exits(0);
    assert_has_rows(&sandbox, 9000);
}

#[test]
fn a_refusal_for_lack_of_room_reaches_a_sender_that_is_still_writing() {
    let sandbox = Sandbox::new();
    let (_running, address) =
        sandbox.collector(&[&RUN[..], &["--set", "queue.dead_letter_size=10KB"]].concat());
    let junk =
        || format!("{{{}", std::iter::repeat_with(fastrand::alphanumeric).take(20_000).collect::<String>());
    eventually("the dead letters fill their store", || post(&address, "/", &[], junk()).status == 503);

    let body = padded(0..400);
    let mut stream = start_request(&address, &format!("Connection: close\r\nContent-Length: {}", body.len()));
    // Longer than the wait at the gate and the server's own lingering together.
    for piece in body.chunks(body.len() / 10) {
        stream.write_all(piece).unwrap();
        thread::sleep(Duration::from_millis(450));
    }
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("retry-after: 1"), "{reply}");
}
