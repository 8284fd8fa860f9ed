//! Bytes that are kept in the pieces in which they came, since joining them would take their memory twice.

use std::collections::VecDeque;
use std::io::{self, Read};

use bytes::{Buf, Bytes};

/// None is empty. Each is let go as soon as it has been read.
#[derive(Clone, Default)]
pub struct Pieces(pub VecDeque<Bytes>);

impl Read for Pieces {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let read = self.0.front_mut().map_or(Ok(0), |piece| piece.reader().read(out));
        self.0.pop_front_if(|piece| piece.is_empty());
        read
    }
}
