//! Which of a target's tables an event goes to: its route's, its sender's, the one that it names itself, or else the
//! catch-all.

use super::output::Collector;
use crate::event::{Event, Kind, Slot, WellKnown};
use crate::flow::{Part, TableAccess};
use crate::metrics::{Notice, shown};
use crate::pipeline::Editor;
use crate::plan::{Named, TargetPlan};

#[derive(Clone, Copy)]
pub(super) struct TableChoice<'a> {
    /// The target, and its place in the config.
    pub target: &'a TargetPlan,
    pub index: usize,
    pub table: Named<'a>,
    /// The table's name if the config has chosen it. A pending event keeps that, as the config may change.
    pub configured: Option<&'a str>,
    /// The sender or a route named it, which beats a name in the event.
    is_requested: bool,
}

impl<'a> TableChoice<'a> {
    /// Where the events of a part go, unless a route or the event itself says otherwise.
    pub fn for_part(index: usize, part: &Part, collector: &mut Collector<'a>) -> Self {
        let target = &*collector.plan.targets[index];
        if let Some(name) = &part.origin.table {
            match target.named(name, &part.origin.access) {
                Named::Unknown => collector.note(Notice::UnknownTable(shown(name)), 1),
                table => return Self { target, index, table, configured: None, is_requested: true },
            }
        }
        let catch_all = target.properties.catch_all().and_then(|name| target.tables.get_key_value(name));
        let table = catch_all.map_or(Named::Unknown, |(_, table)| Named::Table(table));
        Self { target, index, table, configured: catch_all.map(|(name, _)| &name[..]), is_requested: false }
    }

    pub fn routed_to(self, name: &'a str) -> Self {
        let table = self.target.named(name, &TableAccess::Any);
        Self { table, configured: Some(name), is_requested: true, ..self }
    }

    /// The table that the event names, if that counts, and the field that names it.
    #[inline]
    pub fn named_by_event(
        &self,
        editor: &Editor,
        event: &Event,
        collector: &mut Collector,
    ) -> Option<(Named<'a>, Slot)> {
        let slot = editor.names().well_known(WellKnown::TABLE).filter(|_| !self.is_requested)?;
        let value = event.get(editor.names(), WellKnown::TABLE).filter(|value| value.kind != Kind::Null)?;
        let name = str::from_utf8(editor.text().bytes(value)).unwrap_or_default();
        match self.target.named(name, &editor.chunk.parts[editor.origin.part].origin.access) {
            Named::Unknown => {
                collector.note(Notice::UnknownTable(shown(name)), 1);
                None
            }
            table => Some((table, slot)),
        }
    }
}
