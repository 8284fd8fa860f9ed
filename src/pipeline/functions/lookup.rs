//! The `lookup` function: adds the cells of the CSV row whose key matches a field.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Function;
use crate::config::{self, LookupMatch, LookupPick};
use crate::event::{Event, Field, Kind, Value};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Cells, LookupTable, WantedTable};
use crate::pipeline::field_name::Name;

pub struct Lookup {
    table: Arc<LookupTable>,
    keys: Vec<Name>,
    pick: LookupPick,
    outputs: Vec<Output>,
}

struct Output {
    column: usize,
    field: Name,
    default: Option<String>,
}

impl Lookup {
    pub fn new(compiler: &mut Compiler, given: &config::Lookup) -> Result<Self> {
        let config::Lookup { file, field, column, matching, pick, ignore_case, add, set, defaults } = given;
        let key_columns = column.as_ref().unwrap_or(field);
        ensure!(!field.is_empty() && key_columns.len() == field.len(), "give one `column` for each `field`");
        ensure!(
            field.len() == 1 || *matching == LookupMatch::Exact,
            "only `match: exact` takes several fields"
        );
        ensure!(
            *pick != Some(LookupPick::All) || *matching != LookupMatch::Exact,
            "`pick: all` is for `match: cidr` and `match: regex`"
        );
        let table = compiler.environment.lookups.table(&WantedTable {
            file: file.clone(),
            key_columns: key_columns.clone(),
            matching: *matching,
            ignores_case: *ignore_case,
        })?;
        let others = table.columns().iter().filter(|name| set.0.is_empty() && !key_columns.contains(name));
        let own_names = add.clone().unwrap_or_else(|| others.cloned().collect());
        let wanted: Vec<_> =
            own_names.into_iter().map(|name| (name.clone(), name)).chain(set.0.clone()).collect();
        for (name, _) in &defaults.0 {
            ensure!(
                wanted.iter().any(|(own, _)| own == name),
                "`defaults` has `{name}`, which the lookup does not set"
            );
        }
        let output = |(name, column): &(String, String)| {
            let default = defaults.0.iter().find(|(own, _)| own == name).map(|(_, text)| text.clone());
            Ok(Output { column: table.position(column)?, field: compiler.name(name), default })
        };
        Ok(Self {
            outputs: wanted.iter().map(output).collect::<Result<_>>()?,
            keys: field.iter().map(|name| compiler.name(name)).collect(),
            pick: pick.unwrap_or(matching.usual_pick()),
            table,
        })
    }

    /// Lends the event's keys, if it has them all.
    #[inline]
    fn with_keys<T>(&self, editor: &mut Editor, event: &Event, find: impl FnOnce(&[&str]) -> T) -> Option<T> {
        let mut key = |name: &Name| editor.get_written(event, *name).filter(|key| key.kind != Kind::Null);
        if let [only] = &self.keys[..] {
            let key = key(only)?;
            return Some(find(&[editor.str(key)]));
        }
        let keys: Vec<Value> = self.keys.iter().map(key).collect::<Option<_>>()?;
        Some(find(&Vec::from_iter(keys.iter().map(|key| editor.str(*key)))))
    }

    #[inline]
    fn set_cells(&self, editor: &mut Editor, event: &mut Event, row: Option<Cells>) {
        let (mut cells, mut next) = (row.clone(), 0);
        for Output { column, field, default } in &self.outputs {
            if *column < next {
                (cells, next) = (row.clone(), 0);
            }
            let cell = cells.as_mut().and_then(|cells| cells.nth(column - next)?);
            next = column + 1;
            if let Some(text) = cell.or(default.as_deref()) {
                let value = editor.add_text(text);
                editor.set(event, *field, Some(value));
            }
        }
    }

    fn set_arrays(&self, editor: &mut Editor, event: &mut Event, rows: &[Cells]) {
        for Output { column, field, .. } in &self.outputs {
            let (slot, cells) =
                (editor.slot(*field), rows.iter().filter_map(|row| row.clone().nth(*column)?));
            let items: Vec<_> = cells.map(|cell| Field { slot, value: editor.add_text(cell) }).collect();
            let array = editor.store().edited.add(Kind::Array, &items);
            editor.set(event, *field, Some(array));
        }
    }
}

impl Function for Lookup {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        if self.pick != LookupPick::All {
            let row = self.with_keys(editor, event, |keys| self.table.row(keys, self.pick));
            return self.set_cells(editor, event, row.flatten());
        }
        match &self.with_keys(editor, event, |keys| self.table.all_rows(keys)).unwrap_or_default()[..] {
            [] => self.set_cells(editor, event, None),
            rows => self.set_arrays(editor, event, rows),
        }
    }
}
