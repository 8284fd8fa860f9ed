//! Names that are not UTF-8, and things that are no logs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use super::*;

fn say(logs: &mut Logs, name: &[u8], line: &str) -> PathBuf {
    let path = logs.sandbox.path("logs").join(OsStr::from_bytes(name));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    writeln!(OpenOptions::new().create(true).append(true).open(&path).unwrap(), "{line}").unwrap();
    logs.written.push(line.to_owned());
    path
}

#[test]
fn names_that_are_not_utf8_are_read_and_kept_apart() {
    const NAMES: [&[u8]; 4] =
        [b"caf\xe8.log", b"caf\xe9.log", "caf\u{fffd}.log".as_bytes(), b"\xff/caf\xe9.log"];
    for is_followed in [true, false] {
        let mut logs = Logs::new();
        fs::write(logs.sandbox.path("logs").join(OsStr::from_bytes(b"caf\xe9.txt")), "not named\n").unwrap();
        for round in 0..3 {
            NAMES.iter().for_each(|name| drop(say(&mut logs, name, &format!("the same in round {round}"))));
            match is_followed {
                true => logs.stop(logs.follow("logs/**/caf?.log")),
                false => logs.run_plainly("logs/**/caf?.log"),
            }
        }
    }
}

#[test]
fn a_path_shows_the_bytes_that_are_not_utf8() {
    let mut logs = Logs::new();
    say(&mut logs, b"caf\xe9.log", "x");
    logs.sandbox.write(
        "c.yml",
        "targets: [{name: a, properties: {out: out, schema: 'p:string,_raw:string', columns: {p: __path}}}]",
    );
    logs.sandbox.run(&["run", "logs/*", "-c", "c.yml"]).exits(0);
    assert_eq!(logs.sandbox.rows("events"), [json!({"p": r"logs/caf\xE9.log", "_raw": "x"})]);
}

#[test]
fn nothing_in_a_followed_folder_stops_the_others_or_a_start() {
    for pattern in ["logs", "logs/**/*"] {
        let mut logs = Logs::new();
        let path = |name: &str| logs.sandbox.path("logs").join(name);
        assert!(std::process::Command::new("mkfifo").arg(path("pipe.log")).status().unwrap().success());
        for (name, target) in [("up", "."), ("up2", "."), ("self.log", "self.log"), ("zero.log", "/dev/zero")]
        {
            symlink(target, path(name)).unwrap();
        }
        logs.append("bad.gz", b"\x1f\x8b\x08\x00 this is no deflate \xff\xff");
        logs.append("bad.zst", b"\x28\xb5\x2f\xfd\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff");
        logs.append("odd.log", b"\xff\xfe\x00");
        let far = Duration::from_secs(377_705_023_201);
        for (round, time) in [UNIX_EPOCH - far, UNIX_EPOCH + far, UNIX_EPOCH].into_iter().enumerate() {
            let path = say(&mut logs, b"app.log", &format!("line {round}"));
            fs::File::open(path).unwrap().set_modified(time).unwrap();
            logs.stop(logs.follow(pattern));
            logs.copy_and_truncate("app.log", &format!("app.log.{round}"));
        }
    }
}
