//! What a listener turned away or lost before it became input.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Incident {
    #[error("a sender outside `allowed_networks` was refused")]
    NotAllowed,
    #[error("a connection was refused, as too many are open")]
    TooManyConnections,
    #[error("a TLS handshake failed")]
    FailedHandshake,
    #[error("a connection was closed, as it sent no text")]
    NotText,
    #[error("a connection was closed, as it was idle")]
    Idle,
    #[error("a connection was closed, as a frame came too slowly")]
    TooSlow,
    #[error("a connection was closed at the stop with input still unread")]
    CutOff,
    #[error("a datagram was lost, as the receive buffer was full")]
    DroppedDatagram,
    #[error("a datagram was lost, as it was still unread at the stop")]
    UnreadDatagram,
}

impl Incident {
    /// For a label.
    pub fn kind(self) -> &'static str {
        match self {
            Self::NotAllowed => "not_allowed",
            Self::TooManyConnections => "too_many_connections",
            Self::FailedHandshake => "failed_handshake",
            Self::NotText => "not_text",
            Self::Idle => "idle",
            Self::TooSlow => "too_slow",
            Self::CutOff => "cut_off",
            Self::DroppedDatagram => "dropped_datagram",
            Self::UnreadDatagram => "unread_datagram",
        }
    }
}
