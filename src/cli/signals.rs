//! SIGTERM, SIGINT and SIGHUP.

use std::io;

use futures_util::Stream;
use tokio_util::sync::CancellationToken;

use super::Exit;

/// The first signal cancels the token. A second ends the process at once, which loses nothing acknowledged.
pub fn stop_requests() -> io::Result<CancellationToken> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_shutdown()?);

    let stop = CancellationToken::new();
    let requested = stop.clone();
    actix::spawn(async move {
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            if requested.is_cancelled() {
                std::process::exit(Exit::Failed as i32);
            }
            requested.cancel();
        }
    });
    Ok(stop)
}

/// Signals that come while one is being dealt with count as one more.
#[cfg(unix)]
pub fn reload_requests() -> io::Result<impl Stream<Item = ()> + Unpin> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(futures_util::stream::poll_fn(move |context| hangup.poll_recv(context)))
}

#[cfg(not(unix))]
pub fn reload_requests() -> io::Result<impl Stream<Item = ()> + Unpin> {
    Ok(futures_util::stream::pending())
}
