//! Masks for records that did not go through their pipelines as usual: those past a limit, and those that did not
//! parse, which no filter on a field lets through. Their dead letters must not keep a secret either.

use std::sync::Arc;

use super::editor::Editor;
use super::functions::Function;
use super::mask::{Mask, last_json_value};
use super::program::Program;
use crate::event::{Event, Kind};
use crate::flow::Fingerprint;

impl Program {
    /// The rules that the event's text has been through in this run.
    pub fn masks_passed(&self, event: &Event) -> impl Iterator<Item = Fingerprint> {
        self.masks.iter().filter(|mask| mask.has_masked(event)).flat_map(|mask| mask.fingerprints())
    }

    /// Applies every mask in the config, whatever its filter, but not the rules in [`Editor::passed`].
    pub fn mask_all(&self, editor: &mut Editor, event: &mut Event) {
        editor.start_event(&self.names);
        self.masks.iter().for_each(|mask| mask.apply(editor, event));
    }

    /// For a record that meets no pipeline. Nothing shows which masks it would have met, so it gets all.
    pub fn mask_refused(&self, editor: &mut Editor, event: &mut Event, is_cut_short: bool) {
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

    /// A record that did not parse, as its dead letter may show it. It gets each mask between its source and `target`.
    #[cold]
    pub fn mask_malformed(&self, source: &str, target: usize, editor: &mut Editor, event: &Event) -> Event {
        let mut copy = Event { fields: Vec::new(), envelope: event.envelope.clone(), ..*event };
        if !self.is_idle_for(source) {
            let routes = self.routes.iter().filter(|route| route.targets.contains(target));
            let chains = self.sources.get(source).into_iter().chain(routes.map(|route| &route.pipelines));
            let pipelines = chains.chain([&self.targets[target].pipelines]).flatten();
            let masks = pipelines.flat_map(|pipeline| &self.masks[pipeline.masks.clone()]);
            self.mask_unparsed(masks, editor, &mut copy);
        }
        copy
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
            if !(event.edits.is_text_withheld || mask.has_masked(event)) {
                mask.apply(editor, event);
            }
        }
    }
}
