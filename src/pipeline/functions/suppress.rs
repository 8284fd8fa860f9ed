//! The `suppress` function: lets a few events of each key through in a period, and tells the next how many it held back.

use anyhow::Result;

use super::Thinner;
use super::keyed::{Keyed, set_count};
use crate::config;
use crate::event::{Event, Kind};
use crate::flow::Fingerprint;
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::field_name::Name;
use crate::pipeline::state::{Decision, Key, State};

pub struct Suppress {
    fingerprint: Fingerprint,
    keyed: Keyed,
    allow: u64,
    is_by_event_time: bool,
    count: Name,
    /// Set if repeats go on, marked by this field.
    flag: Option<Name>,
}

impl Suppress {
    pub fn new(compiler: &mut Compiler, settings: &config::Suppress) -> Result<Self> {
        Ok(Self {
            fingerprint: Fingerprint::of(&serde_json::json!(["suppress", settings])),
            keyed: Keyed::new(compiler, &settings.key, settings.period)?,
            allow: settings.allow.get(),
            is_by_event_time: settings.by_event_time,
            count: compiler.name("suppressCount"),
            flag: (!settings.drop).then(|| compiler.name("suppress")),
        })
    }
}

impl Thinner for Suppress {
    fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    fn key(&self, editor: &mut Editor, event: &Event) -> Option<Key> {
        // The key of a broken record says nothing of what it repeats.
        let hash = self.keyed.hash(editor, event).filter(|_| !event.edits.stays_a_dead_letter())?;
        Some(Key { hash, time: if self.is_by_event_time { editor.time(event) } else { editor.received } })
    }

    fn decide(&self, key: Key, state: &mut State) -> Option<Decision> {
        let counter = self.keyed.counter(key, self.allow, state);
        let mut count = 0;
        if key.time > counter.end {
            count = counter.events.saturating_sub(self.allow);
            *counter = self.keyed.period_from(key.time, self.allow);
        }
        counter.events += 1;
        match counter.events.saturating_sub(self.allow) {
            0 => Some(Decision { count, is_repeat: false }),
            count => self.flag.map(|_| Decision { count, is_repeat: true }),
        }
    }

    fn mark(&self, editor: &mut Editor, event: &mut Event, Decision { count, is_repeat }: Decision) {
        if let Some(flag) = self.flag {
            let value = editor.add(Kind::Number, if is_repeat { b"1" } else { b"0" });
            editor.set(event, flag, Some(value));
        }
        set_count(editor, event, self.count, count);
    }
}
