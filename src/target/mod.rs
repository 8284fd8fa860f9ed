//! Where blobs go. Each kind of target has a folder here, and the engine knows them all only as [`Target`].

mod checklist;
mod cluster;
mod columns;
mod fit;
mod folder;
mod http;
mod interface;
pub mod proxy;

pub use checklist::Checklist;
pub use cluster::{ClusterTarget, client_settings, enable_streaming};
pub use folder::FolderTarget;
pub use interface::{Discovery, Target};
pub use proxy::ProxyTarget;
