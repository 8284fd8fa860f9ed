//! What one worker keeps about the products that it has met.

use super::detector::Progress;
use crate::event::{Field, Value};

#[derive(Default)]
pub struct Sightings {
    pub(super) progress: Progress,
    /// By product: its name as a value of this chunk.
    pub(super) names: Vec<Option<Value>>,
    /// What the last product's functions have added. A pipeline's own extraction beats these.
    pub cut_fields: Vec<Field>,
}

impl Sightings {
    pub fn start_text(&mut self) {
        self.names.clear();
        self.cut_fields.clear();
    }
}
