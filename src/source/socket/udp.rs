//! Receives datagrams, a message each, and counts those that the kernel had no room for.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::net::UdpSocket;
use tokio::time::{sleep, timeout};

use super::batch::Batch;
use super::frames::without_trailer;
use super::listener::{Desk, Listener, QUIET_TIME};
use crate::flow::Origin;
use crate::metrics::Incident;
use crate::source::endpoint::{Phase, Profile};
use crate::source::ports::{Handover, Lent};

/// How much is read ahead during a reload. The kernel's buffer may be too small to wait it out.
const READ_AHEAD_BYTES: usize = 32 << 20;
const DATAGRAM_BYTES: usize = 64 << 10;
const DATAGRAMS_PER_TURN: usize = 256;
/// A sender's address can be forged, so only this many are remembered.
const KNOWN_SENDERS: usize = 16_384;
/// More than the receive buffer holds, but a flood cannot hold up the stop.
const UNREAD_COUNTED: usize = 100_000;
const DROP_COUNT_INTERVAL: Duration = Duration::from_secs(1);

/// Returns after the stop, once the socket is drained.
pub async fn receive(listener: &Listener, Lent { socket, handover }: Lent<std::net::UdpSocket>) {
    let socket = UdpSocket::from_std(socket).expect("a new runtime can watch a socket");
    // An earlier source may have counted some.
    let mut counted = kernel_drops(&socket).unwrap_or(0);
    let mut count_drops = || {
        let Some(drops) = kernel_drops(&socket).filter(|drops| *drops != counted) else { return };
        let more = drops.wrapping_sub(std::mem::replace(&mut counted, drops));
        let fix = "so raise `net.core.rmem_max` or send over TCP";
        listener.endpoint.profile().guard.count(Incident::DroppedDatagram, more.into(), fix);
    };
    let counting = async {
        loop {
            sleep(DROP_COUNT_INTERVAL).await;
            count_drops();
        }
    };
    tokio::select! {
        () = read_datagrams(listener, &socket, &handover) => {}
        () = counting => {}
    }
    count_drops();
}

async fn read_datagrams(listener: &Listener, socket: &UdpSocket, handover: &Handover) {
    let mut senders =
        Senders { profile: listener.endpoint.profile(), origins: HashMap::default(), last: None };
    while listener.endpoint.stop.run_until_cancelled(socket.readable()).await.is_some() {
        take_turn(listener, socket, &mut senders).await;
    }
    if handover.is_due() {
        return;
    }
    while !listener.cut_off.is_cancelled() && timeout(QUIET_TIME, socket.readable()).await.is_ok() {
        take_turn(listener, socket, &mut senders).await;
    }
    let unread = std::iter::from_fn(|| socket.try_recv_from(&mut [0]).ok()).take(UNREAD_COUNTED).count();
    if unread > 0 {
        let guard = &listener.endpoint.profile().guard;
        guard.count(Incident::UnreadDatagram, unread as u64, "so stop the senders first");
    }
}

async fn take_turn(listener: &Listener, socket: &UdpSocket, senders: &mut Senders) {
    let mut early = Vec::new();
    let mut desk = tokio::select! {
        biased;
        desk = listener.desk.lock() => desk,
        never = read_ahead(listener, socket, &mut early) => match never {},
    };
    let Desk { buffer, batch } = &mut *desk;
    senders.start_turn(listener.endpoint.profile());
    for (peer, datagram) in early {
        senders.add(peer, &datagram, batch);
        if batch.room() == 0 {
            batch.hand_on().await;
            senders.last = None;
        }
    }
    for _ in 0..DATAGRAMS_PER_TURN {
        let Ok((len, peer)) = socket.try_recv_from(buffer) else { break };
        senders.add(peer.ip(), &buffer[..len], batch);
        if batch.room() == 0 {
            break;
        }
    }
    listener.pass_on(batch).await;
}

/// Keeps what comes while a reload holds the desk.
async fn read_ahead(
    listener: &Listener,
    socket: &UdpSocket,
    early: &mut Vec<(IpAddr, Vec<u8>)>,
) -> Infallible {
    _ = listener.endpoint.phase.subscribe().wait_for(|phase| *phase != Phase::Running).await;
    let (mut buffer, mut bytes) = (vec![0; DATAGRAM_BYTES], 0);
    while bytes < READ_AHEAD_BYTES {
        let Ok((len, peer)) = socket.recv_from(&mut buffer).await else { continue };
        early.push((peer.ip(), buffer[..len].to_vec()));
        bytes += len + 2 * size_of::<(IpAddr, Vec<u8>)>();
    }
    std::future::pending().await
}

struct Senders {
    profile: Arc<Profile>,
    origins: HashMap<IpAddr, Arc<Origin>>,
    /// Whose part of the batch is open.
    last: Option<IpAddr>,
}

impl Senders {
    fn start_turn(&mut self, profile: Arc<Profile>) {
        if !Arc::ptr_eq(&profile, &self.profile) {
            self.origins.clear();
        }
        (self.profile, self.last) = (profile, None);
    }

    #[inline]
    fn add(&mut self, peer: IpAddr, datagram: &[u8], batch: &mut Batch) {
        let text = batch.chunk.rules.decode(datagram);
        let message = without_trailer(&text);
        if !self.profile.guard.allows(peer) || message.is_empty() {
            return;
        }
        if self.last.replace(peer) != Some(peer) {
            if self.origins.len() == KNOWN_SENDERS {
                self.origins.clear();
            }
            let origin = self.origins.entry(peer).or_insert_with(|| self.profile.origin("a datagram", peer));
            batch.start_part(origin, 1);
        }
        // What looks like a trailer may be the last value of MessagePack.
        let rules = &batch.chunk.rules;
        let is_text = rules.is_text(without_trailer(datagram))
            && (!matches!(datagram[0], 0x80..=0x9f) || rules.is_text(datagram));
        if is_text { batch.chunk.append_message(message) } else { batch.chunk.append_binary(datagram) }
    }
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
