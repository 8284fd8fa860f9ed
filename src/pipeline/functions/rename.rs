//! The `rename` function: moves values from one path to another.

use super::Function;
use crate::event::{Event, TimeName};
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;

pub struct Rename(pub Vec<(Name, Name)>);

impl Function for Rename {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        for (old, new) in &self.0 {
            if let Some(value) = editor.get(event, *old) {
                if editor.names().time_name(editor.slot(*old)) < TimeName::ZONE {
                    editor.keep_time(event);
                }
                editor.set(event, *old, None);
                editor.set(event, *new, Some(value));
            }
        }
    }
}
