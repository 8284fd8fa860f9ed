//! Finds the product of an event. Each way to know one starts with a field, its gate, and all the patterns for one
//! gate run as one automaton. A way costs nothing until a worker has met all the names that it needs.

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};

use crate::config;
use crate::event::{BySlot, Datatype, Event, Names, Slot, Text};
use crate::pipeline::expr::{JsRegex, Matcher};

const MESSAGE: &str = "message";

#[derive(Default)]
pub struct Detector {
    /// In the order in which they count.
    ways: Vec<Way>,
    gates: Vec<Gate>,
    /// The fields that any way names.
    fields: foldhash::HashSet<String>,
}

struct Way {
    product: usize,
    gate: usize,
    others: Vec<Condition>,
}

struct Condition {
    field: String,
    pattern: String,
    matcher: OnceLock<Matcher>,
}

struct Gate {
    field: String,
    /// Each pattern, and its way.
    patterns: Vec<(String, usize)>,
    automaton: OnceLock<DFA>,
}

/// What one worker has worked out from the names that it has met.
#[derive(Default)]
pub struct Progress {
    name_count: usize,
    gates: BySlot<usize>,
    /// Whether there are any in `gates`: for JSON, whose `message` is no payload, and for the other formats.
    has_gates: [bool; 2],
    /// It also takes a line of plain text.
    message_gate: Option<usize>,
    /// By way: the slots of its other fields, once all have one.
    others: Vec<Option<Vec<Slot>>>,
    /// By gate.
    runners: Vec<Option<Box<Runner>>>,
}

struct Runner {
    cache: Cache,
    /// By a value's first byte, whether any pattern may match. Most values fail right there.
    first_bytes: [bool; 256],
}

impl Detector {
    pub fn add(&mut self, number: usize, product: &config::Product) -> Result<()> {
        for conditions in product.detect.iter().map(|pairs| &pairs.0) {
            let Some(((field, pattern), others)) = conditions.split_first() else { continue };
            for (field, pattern) in conditions {
                self.fields.insert(field.clone());
                if product.file.is_none() {
                    let place = || format!("`detect`: `{field}`");
                    JsRegex::parse(pattern).with_context(place)?;
                    automaton([pattern]).with_context(place)?;
                }
            }
            let gate = self.gates.iter().position(|gate| gate.field == *field).unwrap_or_else(|| {
                self.gates.push(Gate {
                    field: field.clone(),
                    patterns: Vec::new(),
                    automaton: OnceLock::new(),
                });
                self.gates.len() - 1
            });
            self.gates[gate].patterns.push((pattern.clone(), self.ways.len()));
            let condition = |(field, pattern)| Condition { field, pattern, matcher: OnceLock::new() };
            self.ways.push(Way {
                product: number,
                gate,
                others: others.iter().cloned().map(condition).collect(),
            });
        }
        Ok(())
    }

    /// The product's number.
    #[inline(always)]
    pub fn detect(&self, progress: &mut Progress, event: &Event, names: &Names, text: Text) -> Option<usize> {
        if progress.name_count != names.count() {
            self.learn(progress, names);
        }
        let may_be_any = progress.has_gates[usize::from(event.datatype != Datatype::Json)]
            || event.datatype == Datatype::Uncategorized;
        may_be_any.then(|| self.search(progress, event, text))?
    }

    #[inline(never)]
    fn search(&self, progress: &mut Progress, event: &Event, text: Text) -> Option<usize> {
        let mut best = usize::MAX;
        let skipped = progress.message_gate.filter(|_| event.datatype == Datatype::Json);
        for field in &event.fields {
            if let Some(&gate) = progress.gates.get(field.slot)
                && Some(gate) != skipped
                && field.value.is_written()
            {
                self.try_gate(gate, text.bytes(field.value), &mut best, progress, event, text);
            }
        }
        if let Some(gate) = progress.message_gate.filter(|_| event.datatype == Datatype::Uncategorized) {
            self.try_gate(gate, text.bytes(event.raw), &mut best, progress, event, text);
        }
        self.ways.get(best).map(|way| way.product)
    }

    #[inline(always)]
    fn try_gate(
        &self,
        gate: usize,
        value: &[u8],
        best: &mut usize,
        progress: &mut Progress,
        event: &Event,
        text: Text,
    ) {
        let (own, Progress { others, runners, .. }) = (&self.gates[gate], progress);
        let runner = runners[gate].get_or_insert_with(|| own.runner());
        if value.first().is_none_or(|first| runner.first_bytes[usize::from(*first)]) {
            own.each_way(&mut runner.cache, value, &mut |way| {
                let holds = |slots: &Vec<Slot>| self.ways[way].holds(slots, event, text);
                if way < *best && others[way].as_ref().is_some_and(holds) {
                    *best = way;
                }
            });
        }
    }

    #[cold]
    fn learn(&self, progress: &mut Progress, names: &Names) {
        let known = std::mem::replace(&mut progress.name_count, names.count());
        if known > 0 && !names.since(known).any(|name| self.fields.contains(name)) {
            return;
        }
        let slot = |field: &String| names.find(Slot::ROOT, field.as_bytes());
        progress.others =
            self.ways.iter().map(|way| way.others.iter().map(|other| slot(&other.field)).collect()).collect();
        progress.runners.resize_with(self.gates.len(), || None);
        progress.message_gate = self.gates.iter().position(|gate| gate.field == MESSAGE);
        for (way, _) in self.ways.iter().zip(&progress.others).filter(|(_, others)| others.is_some()) {
            if let Some(slot) = slot(&self.gates[way.gate].field) {
                progress.gates.get_or_insert_with(slot, || way.gate);
                progress.has_gates = [progress.has_gates[0] || Some(way.gate) != progress.message_gate, true];
            }
        }
    }
}

impl Way {
    fn holds(&self, slots: &[Slot], event: &Event, text: Text) -> bool {
        self.others.iter().zip(slots).all(|(Condition { pattern, matcher, .. }, slot)| {
            let compile = || Matcher::new(at_start(pattern).expect("it has been checked"));
            let field = event.fields.iter().find(|field| field.slot == *slot && field.value.is_written());
            field.is_some_and(|field| {
                pattern.is_empty() || matcher.get_or_init(compile).is_match(text.bytes(field.value))
            })
        })
    }
}

impl Gate {
    fn automaton(&self) -> &DFA {
        let patterns = self.patterns.iter().map(|(pattern, _)| pattern);
        self.automaton.get_or_init(|| automaton(patterns).expect("they have been checked"))
    }

    fn start(&self, cache: &mut Cache) -> Option<LazyStateID> {
        self.automaton().start_state(cache, &start::Config::new().anchored(Anchored::Yes)).ok()
    }

    #[cold]
    fn runner(&self) -> Box<Runner> {
        let mut cache = self.automaton().create_cache();
        let first_bytes = std::array::from_fn(|byte| {
            let next = self
                .start(&mut cache)
                .map(|start| self.automaton().next_state(&mut cache, start, byte as u8));
            !matches!(next, Some(Ok(state)) if state.is_dead())
        });
        Box::new(Runner { cache, first_bytes })
    }

    /// Gives `take` the way of each pattern that `value` starts with, perhaps more than once.
    #[inline(never)]
    fn each_way(&self, cache: &mut Cache, value: &[u8], take: &mut dyn FnMut(usize)) -> Option<()> {
        let (automaton, mut state) = (self.automaton(), self.start(cache)?);
        let mut take_all = |cache: &Cache, state| {
            for index in 0..automaton.match_len(cache, state) {
                take(self.patterns[automaton.match_pattern(cache, state, index).as_usize()].1);
            }
        };
        for byte in value {
            state = automaton.next_state(cache, state, *byte).ok()?;
            if state.is_tagged() {
                state.is_match().then(|| take_all(cache, state))?;
            }
        }
        state = automaton.next_eoi_state(cache, state).ok()?;
        state.is_match().then(|| take_all(cache, state))
    }
}

fn at_start(pattern: &str) -> Result<JsRegex> {
    Ok(JsRegex::parse(&format!("^(?:{pattern})"))?)
}

fn automaton<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Result<DFA> {
    let translate = |pattern: &String| {
        let regex = at_start(pattern)?;
        ensure!(regex.backtracker.is_none(), "the pattern cannot look around or back: make it simpler");
        Ok(regex.regex.as_str().to_owned())
    };
    let patterns: Vec<_> = patterns.into_iter().map(translate).collect::<Result<_>>()?;
    let settings = DFA::config().match_kind(MatchKind::All).skip_cache_capacity_check(true);
    Ok(DFA::builder().configure(settings).build_many(&patterns)?)
}
