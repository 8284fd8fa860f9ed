//! What a target's HTTP keys mean for its client.

use std::time::Duration;

use anyhow::Result;

use crate::config::{HttpOptions, Mode};
use crate::kusto::{ClientSettings, Network};

pub fn network(options: &HttpOptions) -> Result<Network> {
    let mut network = Network::default();
    if let Some(url) = &options.http_proxy {
        network.use_proxy(url, options.no_proxy.as_deref())?;
    }
    if let Some(path) = &options.ca_file {
        network.trust(path)?;
    }
    Ok(network)
}

pub fn timeout(options: &HttpOptions, mode: Mode) -> Duration {
    let default = match mode {
        Mode::Streaming => ClientSettings::STREAMING_TIMEOUT,
        Mode::Queued => ClientSettings::DEFAULT_TIMEOUT,
    };
    options.timeout.map_or(default, |span| span.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streaming_waits_longer_unless_a_timeout_is_set() {
        let (unset, hurried) =
            (HttpOptions::default(), HttpOptions { timeout: "5s".parse().ok(), ..Default::default() });
        let cases = [(&unset, Mode::Queued), (&unset, Mode::Streaming), (&hurried, Mode::Streaming)];
        assert_eq!(cases.map(|(options, mode)| timeout(options, mode).as_secs()), [30, 60, 5]);
    }
}
