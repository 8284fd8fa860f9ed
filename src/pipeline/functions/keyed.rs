//! What `suppress` and `dynamic_sampling` share: an expression that gives each event a key, and periods for each key.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};

use crate::config::Span;
use crate::event::{Event, Kind};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::evaluator::Formula;
use crate::pipeline::field_name::Name;
use crate::pipeline::state::{Counter, Key, State};
use crate::ticks::ticks_in;

/// A function remembers a key for each so many bytes of `memory`, and takes a small part of that for it.
const MEMORY_PER_KEY: usize = 2048;

/// Keyed by chance, so that no sender can make one key pass for another. They outlast a reload, as the state does.
static HASHERS: LazyLock<[RandomState; 2]> = LazyLock::new(Default::default);

pub struct Keyed {
    key: Formula,
    /// In ticks.
    pub period: i64,
    most_keys: usize,
}

impl Keyed {
    pub fn new(compiler: &mut Compiler, key: &str, period: Span) -> Result<Self> {
        ensure!(!period.0.is_zero(), "`period` must be longer than 0");
        let key = compiler.expr(key).context("`key`")?;
        let most_keys = compiler.config.memory.bytes() / MEMORY_PER_KEY;
        Ok(Self { key: compiler.formula(key), period: ticks_in(period.0), most_keys })
    }

    /// `None` if the expression gives `undefined` or `null`.
    pub fn hash(&self, editor: &mut Editor, event: &Event) -> Option<[u64; 2]> {
        editor.index(event);
        let key = editor.compute(&self.key, event, Name::RAW).filter(|key| key.kind != Kind::Null)?;
        let key = editor.written(key);
        Some(HASHERS.each_ref().map(|hasher| hasher.hash_one(editor.text().bytes(key))))
    }

    /// A key that is new starts a period.
    pub fn counter<'a>(&self, key: Key, allowance: u64, state: &'a mut State) -> &'a mut Counter {
        state.counter(key, self.period_from(key.time, allowance), self.most_keys)
    }

    pub fn period_from(&self, time: i64, allowance: u64) -> Counter {
        Counter { end: time.saturating_add(self.period), events: 0, allowance }
    }
}

/// Sets a field to a count, unless that is 0.
pub fn set_count(editor: &mut Editor, event: &mut Event, field: Name, count: u64) {
    if count > 0 {
        let count = editor.add(Kind::Number, itoa::Buffer::new().format(count).as_bytes());
        editor.set(event, field, Some(count));
    }
}
