//! What a statement can reach. Each family of commands adds its own methods to it.

use std::time::Duration;

use crate::local::access::Signer;
use crate::local::rotation::Rotation;
use crate::local::store::Store;

pub struct Context<'a> {
    pub store: &'a Store,
    pub signer: &'a Signer,
    pub rotation: &'a Rotation,
    pub signature_lifetime: Duration,
    pub base_url: &'a str,
    pub database: &'a str,
}
