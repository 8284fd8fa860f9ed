//! The mock cluster has neither TLS nor SASL. This stands before it and demands both.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::thread;

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

const SASL_HANDSHAKE: u8 = 17;
const API_VERSIONS: u8 = 18;
const SASL_AUTHENTICATE: u8 = 36;
const UNSUPPORTED_VERSION: u8 = 35;
const AUTHENTICATION_FAILED: u8 = 58;
const SALT: &[u8] = b"salt";
const ROUNDS: NonZeroU32 = NonZeroU32::new(4096).unwrap();

/// The one sign-in that is let through. For OAUTHBEARER the password is the token.
#[derive(Clone)]
pub struct Account {
    pub mechanism: &'static str,
    pub username: &'static str,
    pub password: String,
}

/// Returns its address, which it also gives out as the broker's.
pub fn start(broker: &str, tls: Arc<ServerConfig>, account: Account) -> SocketAddr {
    let (listener, broker) = (TcpListener::bind("127.0.0.1:0").unwrap(), broker.parse().unwrap());
    let own = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let client = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream);
            let account = account.clone();
            thread::spawn(move || serve(client, own, broker, &account));
        }
    });
    own
}

fn serve(
    mut client: impl Read + Write,
    own: SocketAddr,
    broker: SocketAddr,
    account: &Account,
) -> io::Result<()> {
    let mut upstream = TcpStream::connect(broker)?;
    let mut relay = |request: &[u8]| send(&mut upstream, request).and_then(|()| receive(&mut upstream));
    let (mut is_signed_in, mut transcript) = (false, String::new());
    loop {
        let request = receive(&mut client)?;
        let (api, version, correlation) = (request[1], request[3], &request[4..8]);
        let body = &request[10 + usize::from(request[9])..];
        let reply = match api {
            // The client then asks in the first version, whose list is easy to add to.
            API_VERSIONS if version > 0 => [correlation, &[0, UNSUPPORTED_VERSION, 0, 0, 0, 0]].concat(),
            API_VERSIONS => {
                let mut reply = relay(&request)?;
                reply[9] += 2;
                [&reply[..], &[0, SASL_HANDSHAKE, 0, 0, 0, 1, 0, SASL_AUTHENTICATE, 0, 0, 0, 0]].concat()
            }
            SASL_HANDSHAKE if &body[2..] == account.mechanism.as_bytes() => [correlation, &[0; 6]].concat(),
            SASL_AUTHENTICATE => {
                let said = str::from_utf8(&body[4..]).unwrap();
                let (error, message, answer) = match account.answer(said, &mut transcript) {
                    Some(answer) => (0, String::new(), answer),
                    None => {
                        (AUTHENTICATION_FAILED, format!("refused {}", said.replace('\0', " ")), String::new())
                    }
                };
                is_signed_in = error == 0 && !answer.starts_with("r=");
                let lengths = ((message.len() as u16).to_be_bytes(), (answer.len() as u32).to_be_bytes());
                [correlation, &[0, error], &lengths.0, message.as_bytes(), &lengths.1, answer.as_bytes()]
                    .concat()
            }
            _ if is_signed_in => readdress(relay(&request)?, broker, own),
            _ => return Ok(()),
        };
        send(&mut client, &reply)?;
    }
}

impl Account {
    fn answer(&self, said: &str, transcript: &mut String) -> Option<String> {
        let Self { mechanism, username, password } = self;
        let (stretching, signing) = match *mechanism {
            "PLAIN" => return (said == format!("\0{username}\0{password}")).then(String::new),
            "OAUTHBEARER" => {
                return said.contains(&format!("\x01auth=Bearer {password}\x01")).then(String::new);
            }
            "SCRAM-SHA-256" => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
            _ => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
        };
        if let Some(nonce) = said.strip_prefix(&format!("n,,n={username},r=")) {
            let challenge = format!("r={nonce}more,s={},i={ROUNDS}", BASE64.encode(SALT));
            *transcript = format!("{},{challenge}", &said[3..]);
            return Some(challenge);
        }
        let (last, proof) = said.split_once(",p=")?;
        let transcript = format!("{transcript},{last}");
        let sign = |key: &[u8], text: &str| {
            hmac::sign(&hmac::Key::new(signing, key), text.as_bytes()).as_ref().to_vec()
        };
        let mut salted = vec![0; signing.digest_algorithm().output_len()];
        pbkdf2::derive(stretching, ROUNDS, SALT, password.as_bytes(), &mut salted);
        let client_key = sign(&salted, "Client Key");
        let signature = sign(digest::digest(signing.digest_algorithm(), &client_key).as_ref(), &transcript);
        let expected: Vec<u8> = client_key.iter().zip(signature).map(|(key, signed)| key ^ signed).collect();
        (BASE64.encode(expected) == proof)
            .then(|| format!("v={}", BASE64.encode(sign(&sign(&salted, "Server Key"), &transcript))))
    }
}

/// In every reply that names a broker, its port follows its host.
fn readdress(mut reply: Vec<u8>, from: SocketAddr, to: SocketAddr) -> Vec<u8> {
    let encode = |address: SocketAddr| [&b"127.0.0.1\0\0"[..], &address.port().to_be_bytes()].concat();
    let (from, to) = (encode(from), encode(to));
    while let Some(at) = memchr::memmem::find(&reply, &from) {
        reply[at..at + to.len()].copy_from_slice(&to);
    }
    reply
}

fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame).map(|()| frame)
}

fn send(stream: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())?;
    stream.flush()
}
