//! Masks for records that did not go through their pipelines as usual: those past a limit, those whose source is gone,
//! and those that did not parse, which no filter on a field lets through. They must not keep a secret either.

use std::sync::Arc;

use super::editor::Editor;
use super::mask::{Mask, last_json_value};
use super::program::Program;
use crate::event::{Datatype, Event, Kind};
use crate::flow::Treatment;

impl Program {
    /// Stands in for the pipelines of a source that is gone, whatever the masks' filters.
    pub fn apply_source_masks(&self, editor: &mut Editor, event: &mut Event) {
        editor.start_event(&self.names);
        self.masks.iter().filter(|mask| self.is_for_sources(mask)).for_each(|mask| mask.apply(editor, event));
    }

    /// That source may have run a route's or a target's pipeline too. Those masks come last, so that none runs twice.
    pub fn apply_unmet_masks(&self, editor: &mut Editor, event: &mut Event) {
        editor.start_event(&self.names);
        for mask in self.masks.iter().filter(|mask| !self.is_for_sources(mask)) {
            if !mask.has_masked(editor, event) {
                mask.apply(editor, event);
            }
        }
    }

    /// Whether no route or target runs it.
    fn is_for_sources(&self, mask: &Arc<Mask>) -> bool {
        let of_routes = self.routes.iter().flat_map(|route| &route.pipelines);
        let later = of_routes.chain(self.targets.iter().flat_map(|target| &target.pipelines));
        !later.flat_map(|pipeline| &self.masks[pipeline.masks.clone()]).any(|other| Arc::ptr_eq(mask, other))
    }

    pub fn has_masks(&self) -> bool {
        !self.masks.is_empty()
    }

    /// Whether some rule finds a secret in a text that is no part of an event.
    pub fn would_mask(&self, text: &str) -> bool {
        self.masks.iter().any(|mask| mask.finds_secret(text))
    }

    /// For a record that meets no pipeline. Nothing shows which masks it would have met, so it gets all.
    pub fn mask_refused(&self, editor: &mut Editor, event: &mut Event) {
        let is_cut_short = editor.chunk.parts[editor.origin.part].is_oversized;
        event.fields.clear();
        event.datatype = Default::default();
        if is_cut_short && self.masks.iter().any(|mask| mask.masks_raw()) {
            // The cut may have left half a secret, which no rule knows. In JSON that can only be in the last value.
            match last_json_value(editor.str(event.raw)) {
                Some(end) => event.edits.text = Some(event.raw.part(Kind::Text, 0, end)),
                None => event.edits.is_text_withheld = true,
            }
        }
        self.mask_unparsed(self.masks.iter(), editor, event);
    }

    /// For a record that did not parse and is to be stored. It gets each mask between its source and `target`.
    #[cold]
    pub fn mask_malformed(&self, target: usize, editor: &mut Editor, event: &mut Event) {
        let (source, treatment) = (&editor.chunk.rules.name, editor.chunk.rules.treatment);
        if !self.is_idle_for(source) && !matches!(treatment, Treatment::Placing { .. }) {
            self.mask_unparsed(self.masks_between(source, target), editor, event);
        }
    }

    /// For an event that is held back, and so has not come to every mask between its source and `target`.
    #[cold]
    pub fn mask_held(&self, target: usize, editor: &mut Editor, event: &mut Event) {
        editor.start_event(&self.names);
        let chunk = editor.chunk;
        for mask in self.masks_between(&chunk.rules.name, target).filter(|mask| mask.masks_raw()) {
            if !mask.has_masked(editor, event) {
                let is_unparsed = event.datatype == Datatype::Uncategorized && !event.edits.is_extracted;
                event.edits.is_text_withheld |= is_unparsed && mask.needs_parsing();
                mask.apply(editor, event);
            }
        }
    }

    fn masks_between(&self, source: &str, target: usize) -> impl Iterator<Item = &Arc<Mask>> {
        let routes = self.routes.iter().filter(move |route| route.targets.contains(target));
        let chains = self.sources.get(source).into_iter().chain(routes.map(|route| &route.pipelines));
        let pipelines = chains.chain([&self.targets[target].pipelines]).flatten();
        pipelines.flat_map(|pipeline| &self.masks[pipeline.masks.clone()])
    }

    fn mask_unparsed<'a>(
        &self,
        masks: impl Iterator<Item = &'a Arc<Mask>>,
        editor: &mut Editor,
        event: &mut Event,
    ) {
        editor.start_event(&self.names);
        for mask in masks.filter(|mask| mask.masks_raw()) {
            event.edits.is_text_withheld |= mask.needs_parsing();
            if !(event.edits.is_text_withheld || mask.has_masked(editor, event)) {
                mask.apply(editor, event);
            }
        }
    }
}
