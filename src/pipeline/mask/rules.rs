//! A mask's rules as a whole: a quick way to learn that none matches a text, and otherwise each in turn.

use anyhow::Result;
use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};
use regex_automata::nfa::thompson::WhichCaptures;

use super::document::{Document, Edits};
use super::matching::{Buffers, Reach};
use super::names::keep_apart;
use super::record::may_have_markup_escapes;
use super::rule::{Rule, Search};
use crate::config;
use crate::event::Event;
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;

pub struct Rules {
    pub list: Vec<Rule>,
    /// Matches where any of the rules does that cannot skip through a text.
    any: Option<Regex>,
    pub needs_values: bool,
    pub has_json_name: bool,
}

/// One worker's.
#[derive(Default)]
pub struct RuleCaches {
    any: Option<Cache>,
    each: Vec<Cache>,
    buffers: Buffers,
}

impl RuleCaches {
    pub fn free_buffers(&mut self) {
        self.buffers = Buffers::default();
    }
}

impl Rules {
    pub fn new(compiler: &mut Compiler, given: &config::Mask) -> Result<Self> {
        let list =
            given.rules.iter().map(|rule| Rule::new(compiler, rule, given)).collect::<Result<Vec<_>>>()?;
        let trees: Vec<_> = list.iter().filter(|rule| !rule.is_quick()).map(|rule| &rule.tree).collect();
        // Each rule has been held to the size limit on its own.
        let settings = Regex::config().which_captures(WhichCaptures::Implicit).nfa_size_limit(None);
        let any = (!trees.is_empty())
            .then(|| Regex::builder().configure(settings).build_many_from_hir(&trees).map_err(Box::new));
        Ok(Self {
            any: any.transpose()?,
            needs_values: list.iter().any(|rule| rule.needs_values),
            has_json_name: list.iter().any(|rule| rule.has_json_name),
            list,
        })
    }

    pub fn is_match(&self, caches: &mut RuleCaches, text: &str) -> bool {
        self.prepare(caches);
        let mut quick = self.list.iter().zip(&mut caches.each).filter(|(rule, _)| rule.is_quick());
        quick.any(|(rule, cache)| rule.first(cache, text).is_some())
            || self.any.as_ref().zip(caches.any.as_mut()).is_some_and(|(any, cache)| {
                any.search_half_with(cache, &Input::new(text).earliest(true)).is_some()
            })
    }

    #[inline]
    fn prepare(&self, caches: &mut RuleCaches) {
        if caches.each.len() < self.list.len() {
            caches.each = self.list.iter().map(|rule| rule.regex.create_cache()).collect();
            caches.any = self.any.as_ref().map(Regex::create_cache);
        }
    }

    /// Each rule, with this worker's cache for it.
    pub fn with_caches<'a>(
        &'a self,
        caches: &'a mut RuleCaches,
    ) -> impl Iterator<Item = (&'a Rule, &'a mut Cache)> {
        self.prepare(caches);
        self.list.iter().zip(&mut caches.each)
    }

    pub fn may_change_name(&self, caches: &mut RuleCaches, name: &str) -> bool {
        self.with_caches(caches).any(|(rule, cache)| rule.may_change_name(cache, name))
            || may_have_markup_escapes(name)
    }

    /// Applies each rule, and returns whether the text changed. `amend` gets
    /// each rule's number and its edits before they are made.
    pub fn apply(
        &self,
        caches: &mut RuleCaches,
        editor: &mut Editor,
        event: &Event,
        document: &mut Document,
        reach: Reach,
        mut amend: impl FnMut(usize, &Document, &mut Edits),
    ) -> bool {
        self.prepare(caches);
        let RuleCaches { each, buffers, .. } = caches;
        let mut is_changed = false;
        for (index, (rule, cache)) in self.list.iter().zip(each).enumerate() {
            buffers.find(&mut Search { rule, cache, editor, event }, document, reach);
            amend(index, document, &mut buffers.edits);
            if !document.has_room_for(&buffers.edits) {
                editor.spend_all();
            }
            if editor.is_overspent() {
                return false;
            }
            if !buffers.edits.list.is_empty() {
                buffers.edits.merge();
                document.apply(&buffers.edits);
                is_changed = true;
            }
        }
        if is_changed {
            keep_apart(document, &mut buffers.edits);
        }
        is_changed
    }
}
