//! Which field fills which column of one table. A layout is worked out from the table's schema, mapping and config,
//! and every worker shares it. It holds no rows: `rows` builds those.

mod shape;
pub mod system_fields;
pub mod whole_event;

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use anyhow::{Result, bail};
use shape::TIME;
pub use shape::{MAPPED_FORMATS, Shape, mapping_kind};
use system_fields::SystemField;

use crate::config::{Format, TableConfig};
use crate::encode::{RAW_COLUMN as RAW, Settings};
use crate::event::{Datatype, Names, Slot};
use crate::flow::{OriginField, WrapperKeys};
use crate::pipeline::with_dots;
use crate::table::{Column, KnownSchema, KustoType, Schema, column_name};

const DEFAULT_OVERFLOW: &str = "AdditionalFields";
/// The column that an inferred table gets for lines of plain text.
pub const MESSAGE: &str = "Message";

/// Whether a field that no column takes is given one.
#[derive(Clone, Copy, PartialEq)]
pub enum Growth {
    Fixed,
    /// Unless a column is spelt like it.
    AddColumns,
    /// There is a column for each spelling.
    Inferred,
}

/// What the config asks of a layout.
pub struct LayoutOptions<'a> {
    pub config: &'a TableConfig,
    pub growth: Growth,
    pub cell_limit: Option<usize>,
    pub settings: Settings,
    pub system: &'a [SystemField],
}

/// How well a field's name matches a column's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    Loose,
    Exact,
}

/// What a table does with one field.
#[derive(Debug, Default)]
pub struct FieldColumns {
    pub columns: Vec<(usize, Match)>,
    /// If the value is an object, a column may take something in it.
    pub looks_inside: bool,
}

pub struct Layout {
    pub known: KnownSchema,
    pub shape: Shape,
    pub growth: Growth,
    /// The name that the overflow column has, or would have.
    pub overflow_name: String,
    pub overflow: Option<usize>,
    pub raw: Option<usize>,
    /// Takes a record that cannot be parsed.
    pub unparsed: Option<usize>,
    /// The same for one that is malformed, which a column that was inferred for plain text would hide.
    pub malformed: Option<usize>,
    /// Takes a container's line, as it did while Docker's entries were read as plain JSON.
    pub log: Option<usize>,
    /// Takes a record of a wrapper as an array of one, so that a table made for whole wrappers goes on filling.
    pub wrapper: Option<usize>,
    /// Columns for what `auto` says about an event, each with its place in [`Datatype::marks`].
    pub marks: Vec<(usize, usize)>,
    /// Take the event's time unless a field fills them.
    pub times: Vec<usize>,
    /// An inferred table's, which takes the event's time whatever field has its name.
    pub time_column: Option<usize>,
    /// A row needs a cell in one of these, or it would hold nothing but a time.
    pub content: Vec<usize>,
    pub cell_limit: Option<usize>,
    pub settings: Settings,
    /// Each with its column. One that has none joins the fields that no column takes.
    pub system: Vec<(SystemField, Option<usize>)>,
    /// The columns that read where an event came from, each after its field and the path inside that.
    pub origin_columns: Vec<(OriginField, String, usize)>,
    /// The columns whose path leads into an array, each after that path.
    pub item_columns: Vec<(String, usize)>,
    chosen: Vec<(String, usize)>,
    exact: HashMap<String, usize>,
    /// `None` where several columns are spelt alike.
    loose: BTreeMap<String, Option<usize>>,
}

impl Layout {
    pub fn new(known: KnownSchema, shape: Shape, options: LayoutOptions) -> Result<Self> {
        let LayoutOptions { config, growth, cell_limit, settings, system } = options;
        let columns = || shape.columns.iter().enumerate().filter(|(_, column)| !column.is_placeholder());
        let find = |is_wanted: &dyn Fn(&Column) -> bool| -> Vec<usize> {
            columns().filter(|(_, column)| is_wanted(column)).map(|(index, _)| index).collect()
        };

        let is_whole = shape.whole.is_some();
        if is_whole && (config.overflow_column.is_some() || !config.columns.is_empty()) {
            bail!("its events go whole, for the service to place: remove `columns` and `overflow_column`");
        }
        let overflow_name = config.overflow_column.clone().unwrap_or_else(|| DEFAULT_OVERFLOW.to_owned());
        let overflow =
            find(&|column| column.name == overflow_name && column.kind == KustoType::Dynamic && !is_whole)
                .pop();
        if overflow.is_none() && config.overflow_column.is_some() && growth == Growth::Fixed {
            bail!("`overflow_column` names `{overflow_name}`, and there is no such dynamic column");
        }
        let mut chosen = Vec::new();
        for (name, path) in &config.columns {
            let Some(index) = find(&|column| column.name == *name).pop() else {
                bail!("`columns` names `{name}`, and there is no such column: add it to `schema`");
            };
            chosen.push((path.strip_prefix("$.").unwrap_or(path).to_owned(), index));
        }

        let origin_column = |(path, column): &(String, usize)| {
            OriginField::of_path(path).map(|(field, inside)| (field, inside.to_owned(), *column))
        };
        let origin_columns = chosen.iter().filter_map(origin_column).collect();
        let has_index =
            |(path, _): &(String, usize)| path.split('.').skip(1).any(|step| step.parse::<usize>().is_ok());
        let item_columns = chosen.iter().map(|(path, column)| (with_dots(path).into_owned(), *column));
        let item_columns = item_columns.filter(has_index).collect();

        let (mut exact, mut loose) = (HashMap::new(), BTreeMap::new());
        for (index, column) in columns().filter(|(_, column)| !config.columns.contains_key(&column.name)) {
            exact.insert(column.name.clone(), index);
            if growth != Growth::Inferred && !is_whole && column.name != RAW && column.name != TIME {
                loose.entry(letters(&column.name)).and_modify(|tie| *tie = None).or_insert(Some(index));
            }
        }
        let system = system.iter().filter_map(|field| {
            let alike = || loose.get(&letters(field.name)).copied().flatten().filter(|_| field.is_requested);
            let column = exact.get(field.name).copied().or_else(alike);
            (column.is_some() || field.is_requested).then(|| (field.clone(), column))
        });
        let system = system.collect();

        let takes_text = |column: &Column| matches!(column.kind, KustoType::String | KustoType::Dynamic);
        let raw = match settings.format {
            Format::Raw => Some(0),
            _ => find(&|column| column.name == RAW && takes_text(column)).pop(),
        };
        let is_inferred = growth == Growth::Inferred;
        let message = || {
            let all = find(&|column| column.name.eq_ignore_ascii_case(MESSAGE) && takes_text(column));
            // A column that comes later must not take the text over.
            if is_inferred { all.first() } else { all.last() }.copied()
        };
        let is_datetime_named = |column: &Column, names: &[&str]| {
            column.kind == KustoType::Datetime && names.contains(&&column.name[..])
        };
        let time_column = find(&|column| Some(&column.name) == known.time_column.as_ref()).pop();
        let mut times =
            find(&|column| column.name == TIME || is_datetime_named(column, &["TimeGenerated", "Timestamp"]));
        times.retain(|column| Some(*column) != time_column);
        let mut content = find(&|column| {
            let time_names = ["TimeGenerated", "Timestamp", "timestamp", "time", "ts"];
            column.name != TIME && !is_datetime_named(column, &time_names)
        });
        if content.is_empty() || is_inferred {
            // All that an event holds has a column here, so even a time alone is no sign of the wrong table.
            content = find(&|_| true);
            content.sort_by_key(|column| Some(*column) == time_column);
        }
        let unparsed = raw.or_else(message);
        let malformed = unparsed.filter(|column| !(is_inferred && shape.columns[*column].name == MESSAGE));
        let wrapper = WrapperKeys::NAMES.iter().find_map(|name| exact.get(*name).copied());
        let wrapper = wrapper.filter(|column| takes_text(&shape.columns[*column]));
        let marks = Datatype::default().marks().into_iter().enumerate().filter(|_| !is_inferred);
        let marks = marks.filter_map(|(mark, (name, _))| Some((*exact.get(name)?, mark))).collect();
        Ok(Self {
            known,
            shape,
            growth,
            overflow_name,
            overflow,
            raw,
            unparsed,
            malformed,
            log: exact.get("log").copied(),
            wrapper,
            marks,
            times,
            time_column,
            content,
            cell_limit,
            settings,
            system,
            origin_columns,
            item_columns,
            chosen,
            exact,
            loose,
        })
    }

    /// The table's own, which rows that are shaped for a mapping do not have.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.known.schema
    }

    /// How many columns the config has given a path.
    pub fn chosen_columns(&self) -> usize {
        self.chosen.len()
    }

    pub fn grows(&self) -> bool {
        self.growth != Growth::Fixed
    }

    /// Whether a field that no column takes reaches the table all the same.
    pub fn keeps_leftovers(&self) -> bool {
        self.overflow.is_some()
            || self.grows()
            || self.shape.whole.as_ref().is_some_and(|whole| whole.reads_other_fields)
    }

    /// A parsed event that has values for these needs nothing more for its row. `None` if each row needs more.
    pub fn sufficient_columns(&self) -> Option<Box<[usize]>> {
        let supplies_more = self.raw.is_some()
            || !self.marks.is_empty()
            || !self.system.is_empty()
            || !self.origin_columns.is_empty()
            || !self.item_columns.is_empty();
        let content = self.content.first().filter(|_| !supplies_more)?;
        Some(self.times.iter().chain([content]).chain(&self.log).chain(&self.wrapper).copied().collect())
    }

    /// What no two columns of a growing table may share, lest the new one take the other's fields.
    pub fn identity(&self, column: &str) -> String {
        let is_exact = self.growth == Growth::Inferred || column == RAW || column == TIME;
        if is_exact { column.to_owned() } else { letters(column) }
    }

    pub fn columns_for(&self, names: &Names, slot: Slot) -> FieldColumns {
        let path = names.path(slot);
        let spelling = letters(&path);
        let is_top_level = names.parent(slot) == Slot::ROOT;
        let exact = self.exact.get(&path).filter(|_| is_top_level).map(|index| (*index, Match::Exact));
        let loose = || {
            let index = if self.growth == Growth::Inferred {
                self.exact.get(&column_name(&path)?).copied()
            } else {
                self.loose.get(&spelling).copied().flatten().filter(|_| !spelling.is_empty())
            };
            Some((index?, Match::Loose))
        };
        let chosen = self.chosen.iter().filter(|(chosen, _)| *chosen == path);
        let columns = chosen.map(|(_, index)| (*index, Match::Exact)).chain(exact.or_else(loose)).collect();

        let mut longer = self.loose.range::<str, _>((Bound::Excluded(&spelling[..]), Bound::Unbounded));
        let is_inside = |chosen: &str| chosen.strip_prefix(&path).is_some_and(|rest| rest.starts_with('.'));
        let looks_inside = longer.next().is_some_and(|(name, _)| name.starts_with(&spelling))
            || self.chosen.iter().any(|(chosen, _)| is_inside(chosen));
        FieldColumns { columns, looks_inside }
    }
}

/// A name with case and everything but letters and digits ignored.
fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
