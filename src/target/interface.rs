//! What every kind of target does.

use async_trait::async_trait;

use super::Checklist;
use crate::delivery::{Hooks, Outcome, SealedBlob, Stage};
use crate::kusto::{Client, Error};
use crate::plan::{Catalog, MappingListing, TargetPlan};

#[async_trait(?Send)]
pub trait Target {
    /// Asks once which tables it has.
    async fn learn_tables(&self, plan: &TargetPlan) -> Discovery;

    /// Sends a blob and gets its verdict, for as long as that takes. It may be dropped at any point and called again
    /// with the stage last recorded. The blob's file is left for the caller to delete.
    async fn deliver(&self, blob: &SealedBlob, stage: Stage, hooks: &dyn Hooks) -> Outcome;

    /// Tries each thing that a run will need. Returns whether it can be reached, whatever the state of its tables.
    async fn check(&self, plan: &TargetPlan, checklist: &mut Checklist) -> bool;

    /// For commands and queries, or why it takes none.
    fn client(&self) -> Result<&Client, &'static str>;
}

/// What a target has said about its tables.
pub struct Discovery {
    pub catalog: Result<Catalog, Error>,
    /// By table.
    pub mappings: Vec<(String, MappingListing)>,
    /// What kept a table with a mapping from being made ready.
    pub failure: Option<Error>,
}

impl From<Result<Catalog, Error>> for Discovery {
    fn from(catalog: Result<Catalog, Error>) -> Self {
        Self { catalog, mappings: Vec::new(), failure: None }
    }
}
