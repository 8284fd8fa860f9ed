//! Receives datagrams, a message each, and counts those that the kernel had no room for.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use socket2::SockRef;
use tokio::net::UdpSocket;
use tokio::time::{sleep, timeout};

use super::frames::without_trailer;
use super::listener::{Desk, Listener, QUIET_TIME};
use crate::flow::Origin;
use crate::metrics::Incident;

/// Linux gives at most `net.core.rmem_max`. Other systems refuse what is too much, and are asked for less.
const RECEIVE_BUFFER_BYTES: [usize; 3] = [32 << 20, 4 << 20, 1 << 20];
const DATAGRAMS_PER_TURN: usize = 256;
/// A sender's address can be forged, so only this many are remembered.
const KNOWN_SENDERS: usize = 16_384;
/// More than the receive buffer holds, but a flood cannot hold up the stop.
const UNREAD_COUNTED: usize = 100_000;
const DROP_COUNT_INTERVAL: Duration = Duration::from_secs(1);

pub fn bind(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let socket = std::net::UdpSocket::bind(address)?;
    socket.set_nonblocking(true)?;
    RECEIVE_BUFFER_BYTES
        .into_iter()
        .find(|bytes| SockRef::from(&socket).set_recv_buffer_size(*bytes).is_ok());
    Ok(socket)
}

/// Returns after the stop, once the socket is drained.
pub async fn receive(listener: &Listener, socket: std::net::UdpSocket) {
    let socket = UdpSocket::from_std(socket).expect("a new runtime can watch a socket");
    let mut counted = 0;
    let mut count_drops = || {
        let Some(drops) = kernel_drops(&socket).filter(|drops| *drops != counted) else { return };
        let more = drops.wrapping_sub(std::mem::replace(&mut counted, drops));
        let fix = "so raise `net.core.rmem_max` or send over TCP";
        listener.guard.count(Incident::DroppedDatagram, more.into(), fix);
    };
    let counting = async {
        loop {
            sleep(DROP_COUNT_INTERVAL).await;
            count_drops();
        }
    };
    tokio::select! {
        () = read_datagrams(listener, &socket) => {}
        () = counting => {}
    }
    count_drops();
}

async fn read_datagrams(listener: &Listener, socket: &UdpSocket) {
    let mut origins = HashMap::default();
    while listener.setting.stop.run_until_cancelled(socket.readable()).await.is_some() {
        take_turn(listener, socket, &mut origins).await;
    }
    while !listener.cut_off.is_cancelled() && timeout(QUIET_TIME, socket.readable()).await.is_ok() {
        take_turn(listener, socket, &mut origins).await;
    }
    let unread = std::iter::from_fn(|| socket.try_recv_from(&mut [0]).ok()).take(UNREAD_COUNTED).count();
    if unread > 0 {
        listener.guard.count(Incident::UnreadDatagram, unread as u64, "so stop the senders first");
    }
}

async fn take_turn(listener: &Listener, socket: &UdpSocket, origins: &mut HashMap<IpAddr, Arc<Origin>>) {
    let Desk { buffer, batch } = &mut *listener.desk.lock().await;
    let mut last_peer = None;
    for _ in 0..DATAGRAMS_PER_TURN {
        let Ok((len, peer)) = socket.try_recv_from(buffer) else { break };
        let (message, peer) = (without_trailer(&buffer[..len]), peer.ip());
        if !listener.guard.allows(peer) || message.is_empty() {
            continue;
        }
        if last_peer.replace(peer) != Some(peer) {
            if origins.len() == KNOWN_SENDERS {
                origins.clear();
            }
            batch.start_part(origins.entry(peer).or_insert_with(|| listener.origin("a datagram", peer)), 1);
        }
        batch.chunk.append_message(message);
        if batch.room() == 0 {
            break;
        }
    }
    listener.pass_on(batch).await;
}

/// Since the socket was made. The kernel's table has a line a socket, with its inode tenth and its drops last.
#[cfg(target_os = "linux")]
fn kernel_drops(socket: &UdpSocket) -> Option<u32> {
    use std::fs;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::MetadataExt;

    let inode = fs::metadata(format!("/proc/self/fd/{}", socket.as_raw_fd())).ok()?.ino().to_string();
    let path = if socket.local_addr().ok()?.is_ipv4() { "/proc/net/udp" } else { "/proc/net/udp6" };
    let table = fs::read_to_string(path).ok()?;
    let line = table.lines().find(|line| line.split_whitespace().nth(9) == Some(&inode))?;
    line.split_whitespace().last()?.parse().ok()
}

#[cfg(not(target_os = "linux"))]
fn kernel_drops(_: &UdpSocket) -> Option<u32> {
    None
}
