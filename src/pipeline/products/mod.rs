//! Vendors' formats, compiled. `config/products` has the built-in ones, and `docs/products.md` the rules.

mod detector;
mod sightings;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use detector::Detector;
pub(super) use sightings::Sightings;

use super::compiler::Compiler;
use super::editor::Editor;
use super::expr::Expr;
use super::field_format::{Family, check_field_map};
use super::field_name::Name;
use super::functions::eval::Eval;
use super::routine::{Routine, run_in_place};
use super::step::Step;
use super::step_builder::compile_list;
use crate::config::{self, AsimSchema, Pairs, ParserKind};
use crate::event::{Datatype, Event, Field, ProductMark};
use crate::table::check_name;

#[derive(Default)]
pub struct Products {
    list: Vec<Product>,
    detector: Detector,
}

struct Product {
    name: String,
    /// Set for a built-in one.
    file: Option<&'static str>,
    /// The sources whose pipelines run the library's parser for it, and so say what becomes of its fields.
    own_readers: Vec<String>,
    compiled: OnceLock<(Routine, Compiled)>,
}

struct Compiled {
    functions: Vec<Step>,
    message: Name,
    replaces_message: bool,
    prepare: Vec<Step>,
    field_map: BTreeMap<String, String>,
    rules: Vec<AsimRule>,
    /// Sets `EventVendor` and `EventProduct`.
    signature: Eval,
}

struct AsimRule {
    schema: AsimSchema,
    filter: Option<Expr>,
    fields: Eval,
}

/// A route's `tables`.
pub(super) struct ProductTables {
    asim: Vec<AsimSchema>,
    /// By product.
    own: Vec<bool>,
}

impl Products {
    pub(super) fn compile(compiler: &mut Compiler) -> Result<Self> {
        let (mut products, config) = (Self::default(), compiler.config);
        let libraries =
            Vec::from_iter(config.sources.iter().map(|source| (source, config.libraries_for(source))));
        for (number, given) in config.all_products().enumerate() {
            let owner = || format!("product `{}`", given.name);
            products.detector.add(number, given).with_context(owner)?;
            let compiled = OnceLock::new();
            if given.file.is_none() {
                check_name(&given.name).with_context(owner)?;
                check_field_map(&given.field_map, &[Family::Asim]).with_context(owner)?;
                _ = compiled
                    .set(Routine::compile(compiler, routine(number), |own| Compiled::new(own, given))?);
            }
            let is_its_parser = |library: &&str| library.trim_end_matches("_short") == given.name;
            let readers =
                libraries.iter().filter(|(_, own)| given.file.is_some() && own.iter().any(is_its_parser));
            let own_readers = readers.map(|(source, _)| source.name.clone()).collect();
            products.list.push(Product { name: given.name.clone(), file: given.file, own_readers, compiled });
        }
        Ok(products)
    }

    pub(super) fn tables(&self, names: &[String]) -> ProductTables {
        ProductTables {
            asim: names.iter().filter_map(|name| AsimSchema::of_table(name)).collect(),
            own: self.list.iter().map(|product| names.contains(&product.name)).collect(),
        }
    }

    fn compiled(&self, number: usize) -> &(Routine, Compiled) {
        let Product { file, compiled, .. } = &self.list[number];
        compiled.get_or_init(|| {
            let given = config::Product::read(file.expect("the config's own are compiled"));
            Routine::built_in(routine(number), |compiler| Compiled::new(compiler, &given))
        })
    }

    /// Marks the event with its product, if it has one. Under `auto` that also runs the product's functions.
    #[inline(always)]
    pub fn recognize(&self, editor: &mut Editor, event: &mut Event) {
        let (names, text) = (editor.reader.scanner.names(), editor.reader.scanner.text(editor.source));
        if let Some(number) = self.detector.detect(&mut editor.cache.sightings.progress, event, names, text) {
            self.read(number, editor, event);
        }
    }

    #[inline(never)]
    fn read(&self, number: usize, editor: &mut Editor, event: &mut Event) {
        let (is_auto, is_text) =
            (editor.parser.kind == ParserKind::Auto, event.datatype == Datatype::Uncategorized);
        // A named parser has left the payload unread, so no table of the product's would get its fields.
        if !is_auto && (is_text || event.datatype == Datatype::Syslog) {
            return;
        }
        event.product = Some(self.mark(number, editor));
        let (routine, own) = self.compiled(number);
        if !is_auto
            || own.functions.is_empty()
            || self.list[number].own_readers.contains(&editor.chunk.rules.name)
        {
            return;
        }
        routine.run(editor, event, |editor, event| {
            let line = Field { slot: editor.slot(own.message), value: event.raw };
            if is_text && event.position(line.slot).is_none() {
                event.fields.push(line);
            }
            let (count, message) = (event.fields.len(), editor.get_top_level(event, own.message));
            run_in_place(&own.functions, editor, event);
            editor.drop_scratch_fields(event);
            let has_fields = event.fields.len() > count;
            let is_unchanged = || message.is_some() && editor.get_top_level(event, own.message) == message;
            let is_message_spare = has_fields && own.replaces_message && is_unchanged();
            event.product = event.product.map(|mark| ProductMark { has_fields, is_message_spare, ..mark });
            let cut = &mut editor.cache.sightings.cut_fields;
            cut.clear();
            cut.extend_from_slice(event.fields.get(count..).unwrap_or_default());
            if is_text {
                // The line is `_raw`, which a function may yet change.
                event.fields.retain(|field| *field != line);
                event.edits.is_raw_used |= has_fields;
            }
        });
    }

    fn mark(&self, number: usize, editor: &mut Editor) -> ProductMark {
        let names = &mut editor.cache.sightings.names;
        names.resize(self.list.len(), None);
        let scratch = &mut editor.reader.scanner.store.scratch;
        let name = *names[number].get_or_insert_with(|| scratch.add(self.list[number].name.as_bytes()));
        ProductMark::new(name, number as u32)
    }

    /// For a pending event, whose config may have had other products.
    pub fn number_of(&self, name: &[u8]) -> Option<u32> {
        self.list.iter().position(|product| product.name.as_bytes() == name).map(|number| number as u32)
    }

    pub(super) fn name_of(&self, event: &Event) -> Option<&str> {
        Some(&self.list[event.product?.number as usize].name)
    }

    /// Whether the event suits one of the tables. It keeps the ASIM rule by which it does.
    pub(super) fn suits(&self, tables: &ProductTables, editor: &mut Editor, event: &mut Event) -> bool {
        let Some(mark) = event.product else { return false };
        let asim_rule = self.find_rule(mark, &tables.asim, editor, event);
        event.product = Some(ProductMark { asim_rule, ..mark });
        asim_rule.is_some() || tables.own[mark.number as usize]
    }

    /// Those that [`Products::suits`] has found.
    pub(super) fn suited(&self, tables: &ProductTables, event: &Event) -> [Option<&str>; 2] {
        let Some(ProductMark { number, asim_rule, .. }) = event.product else { return [None; 2] };
        let schema = asim_rule.map(|rule| self.compiled(number as usize).1.rules[usize::from(rule)].schema);
        [schema.map(AsimSchema::table), self.name_of(event).filter(|_| tables.own[number as usize])]
    }

    fn find_rule(
        &self,
        mark: ProductMark,
        wanted: &[AsimSchema],
        editor: &mut Editor,
        event: &mut Event,
    ) -> Option<u16> {
        let (routine, own) = self.compiled(mark.number as usize);
        let mut rules = (0..).zip(&own.rules).filter(|(_, rule)| wanted.contains(&rule.schema)).peekable();
        let found = match rules.peek()? {
            (_, AsimRule { filter: None, .. }) => rules.next(),
            _ => routine.run(editor, event, |editor, event| {
                rules.find(|(_, rule)| editor.passes(rule.filter.as_ref(), event))
            }),
        };
        found.map(|(place, _)| place)
    }

    /// Readies the event for one of Windows's tables.
    pub(super) fn prepare(&self, mark: ProductMark, editor: &mut Editor, event: &mut Event) {
        let (routine, own) = self.compiled(mark.number as usize);
        routine.run(editor, event, |editor, event| own.prepare(editor, event));
    }

    /// The same for ASIM, with the table's schema if it has one. Gives the schema that counts.
    pub(super) fn prepare_for_asim(
        &self,
        mark: ProductMark,
        schema: Option<AsimSchema>,
        editor: &mut Editor,
        event: &mut Event,
    ) -> Option<AsimSchema> {
        let (routine, own) = self.compiled(mark.number as usize);
        let wanted = schema.as_ref().map_or(&AsimSchema::ALL[..], std::slice::from_ref);
        let rule_at = |place: u16| &own.rules[usize::from(place)];
        let routed = mark.asim_rule.map(rule_at).filter(|rule| wanted.contains(&rule.schema));
        let rule = routed.or_else(|| self.find_rule(mark, wanted, editor, event).map(rule_at));
        routine.run(editor, event, |editor, event| {
            let is_text = event.datatype == Datatype::Uncategorized;
            if mark.is_message_spare {
                editor.set(event, own.message, None);
            } else if is_text && editor.get_top_level(event, own.message).is_none() {
                editor.set(event, own.message, editor.get_top_level(event, Name::RAW));
            }
            own.prepare(editor, event);
            rule.into_iter().for_each(|rule| rule.fields.apply(editor, event));
            own.signature.apply(editor, event);
        });
        schema.or(rule.map(|rule| rule.schema))
    }

    pub(super) fn field_map(&self, mark: ProductMark) -> &BTreeMap<String, String> {
        &self.compiled(mark.number as usize).1.field_map
    }
}

impl Compiled {
    fn new(compiler: &mut Compiler, given: &config::Product) -> Result<Self> {
        let owner = format!("product `{}`", given.name);
        let functions = compile_list(compiler, &owner, &given.functions)?;
        let prepare = compile_list(compiler, &format!("{owner}, `prepare`"), &given.prepare)?;
        let mut rules = Vec::new();
        for (index, rule) in given.asim.iter().enumerate() {
            let place = format!("{owner}, `asim` entry {}", index + 1);
            compiler.environment.place.clone_from(&place);
            rules.push(AsimRule {
                schema: rule.schema,
                filter: compiler.filter(&rule.filter).context(place.clone())?,
                fields: Eval::of_defaults(compiler, &rule.fields).context(place)?,
            });
        }
        let signature = [("EventVendor", &given.vendor), ("EventProduct", &given.product)];
        let literal = |(column, text): (&str, &Option<String>)| {
            Some((column.to_owned(), serde_json::Value::from(text.as_deref()?).to_string()))
        };
        Ok(Self {
            functions,
            message: compiler.name("message"),
            replaces_message: given.replaces_message,
            prepare,
            field_map: given.field_map.clone(),
            rules,
            signature: Eval::of_defaults(
                compiler,
                &Pairs(signature.into_iter().filter_map(literal).collect()),
            )?,
        })
    }

    fn prepare(&self, editor: &mut Editor, event: &mut Event) {
        run_in_place(&self.prepare, editor, event);
        editor.drop_scratch_fields(event);
    }
}

/// The formats have the first numbers.
fn routine(product: usize) -> usize {
    Family::ALL.len() + product
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// They are compiled only when an event needs them, so nothing else would show a slip in a rare one.
    #[test]
    fn each_built_in_product_compiles_as_it_is_printed_and_needs_no_script_engine() {
        for product in config::Product::built_in() {
            let text = config::Product::print(&product.name).unwrap();
            let config = Config::from_text(Some(("product.yml".as_ref(), &text)), &[], &|_| None).unwrap();
            config.check().unwrap();
            let mut compiler = Compiler::new(&config, Default::default());
            Products::compile(&mut compiler).unwrap();
            assert_eq!(compiler.slow_expressions, []);
        }
    }
}
