//! The `lookup` function: adds the cells of the CSV row whose key equals a field.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Function;
use crate::event::{Event, Kind};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::LookupTable;
use crate::pipeline::field_name::Name;

pub struct Lookup {
    table: Arc<LookupTable>,
    key: Name,
    /// Each column's place in the file, and the field that it fills.
    add: Vec<(usize, Name)>,
}

impl Lookup {
    pub fn new(
        compiler: &mut Compiler,
        file: &str,
        field: &str,
        column: &Option<String>,
        add: &Option<Vec<String>>,
    ) -> Result<Self> {
        let key_column = column.as_deref().unwrap_or(field);
        let table = compiler.environment.lookups.table(file, key_column)?;
        let others = || table.columns().iter().filter(|name| *name != key_column).cloned().collect();
        let place = |name: &String| {
            let place = table.columns().iter().position(|column| column == name);
            Ok((place.with_context(|| format!("{file} has no column `{name}`"))?, compiler.name(name)))
        };
        let add = add.clone().unwrap_or_else(others).iter().map(place).collect::<Result<_>>()?;
        Ok(Self { key: compiler.name(field), table, add })
    }
}

impl Function for Lookup {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        let key = editor.get_written(event, self.key).filter(|key| key.kind != Kind::Null);
        let Some(row) = key.and_then(|key| self.table.row(editor.str(key))) else { return };
        let (mut cells, mut next) = (row.clone(), 0);
        for (place, name) in &self.add {
            if *place < next {
                (cells, next) = (row.clone(), 0);
            }
            let value = editor.add_text(cells.nth(place - next).unwrap_or_default());
            next = place + 1;
            editor.set(event, *name, Some(value));
        }
    }
}
