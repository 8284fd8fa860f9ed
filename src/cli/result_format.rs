//! The ways to print the result of a query.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::value::RawValue;
use unicode_width::UnicodeWidthStr;

use crate::kusto::ResultTable;
use crate::table::KustoType;

/// A longer cell pushes its own row out of line, instead of widening every other.
const COLUMN_WIDTH: usize = 60;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum ResultFormat {
    /// Aligned columns, or records if they are wider than the terminal
    Table,
    /// A block for each row, with a line for each cell that has a value
    Records,
    /// One object a row, a line each
    Json,
    /// A header line, then one record a row
    Csv,
}

impl ResultFormat {
    /// `screen_width` is `None` unless `out` is a terminal.
    pub fn write(
        self,
        result: &ResultTable,
        screen_width: Option<usize>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        match self {
            Self::Table => write_table(result, screen_width, out),
            Self::Records => write_records(result, out),
            Self::Json => write_json(result, out),
            Self::Csv => write_csv(result, out),
        }?;
        out.flush()
    }
}

fn write_json(result: &ResultTable, out: &mut impl Write) -> io::Result<()> {
    let names: Vec<_> =
        result.columns.iter().map(|column| serde_json::json!(column.name).to_string()).collect();
    for row in &result.rows {
        let members: Vec<_> =
            names.iter().zip(json_cells(result, row)).map(|(name, json)| format!("{name}:{json}")).collect();
        writeln!(out, "{{{}}}", members.join(","))?;
    }
    Ok(())
}

fn write_csv(result: &ResultTable, out: &mut impl Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut write = || {
        writer.write_record(result.columns.iter().map(|column| &column.name))?;
        result.rows.iter().try_for_each(|row| writer.write_record(text_cells(result, row)))
    };
    // The crate's own conversion hides the kind, by which a closed pipe is told.
    write().map_err(|error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    })?;
    writer.flush()
}

fn write_table(result: &ResultTable, screen_width: Option<usize>, out: &mut impl Write) -> io::Result<()> {
    let header: Vec<String> = result.columns.iter().map(|column| printable(&column.name)).collect();
    let rows: Vec<Vec<String>> = result
        .rows
        .iter()
        .map(|row| text_cells(result, row).map(|text| printable(&text)).collect())
        .collect();
    let widths: Vec<usize> = (0..header.len())
        .map(|index| {
            rows.iter().chain([&header]).map(|row| row[index].width()).fold(0, usize::max).min(COLUMN_WIDTH)
        })
        .collect();
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect();

    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).zip(&result.columns).map(|((text, width), column)| {
            let padding = " ".repeat(width.saturating_sub(text.width()));
            match column.kind {
                KustoType::Int | KustoType::Long | KustoType::Real | KustoType::Decimal => padding + text,
                _ => format!("{text}{padding}"),
            }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    let lines: Vec<String> = [&header, &rule].into_iter().chain(&rows).map(line).collect();
    let would_wrap = screen_width.is_some_and(|screen| lines.iter().any(|line| line.width() > screen));
    if would_wrap && header.len() > 1 && !rows.is_empty() {
        return write_records(result, out);
    }
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))
}

fn write_records(result: &ResultTable, out: &mut impl Write) -> io::Result<()> {
    let names: Vec<String> = result.columns.iter().map(|column| printable(&column.name)).collect();
    let width = names.iter().map(|name| name.width()).fold(0, usize::max);
    for (index, row) in result.rows.iter().enumerate() {
        writeln!(out, "--- row {} of {}", index + 1, result.rows.len())?;
        for (name, text) in names.iter().zip(text_cells(result, row)).filter(|(_, text)| !text.is_empty()) {
            writeln!(out, "{name}{}  {}", " ".repeat(width - name.width()), printable(&text))?;
        }
    }
    Ok(())
}

/// Each cell as JSON on one line.
fn json_cells<'a>(result: &'a ResultTable, row: &'a [Box<RawValue>]) -> impl Iterator<Item = Cow<'a, str>> {
    result.columns.iter().zip(row).map(|(column, cell)| match (column.kind, cell.get()) {
        // The service sends booleans as numbers.
        (KustoType::Bool, "0") => "false".into(),
        (KustoType::Bool, "1") => "true".into(),
        (_, json) if json.contains(['\n', '\r']) => json.replace(['\n', '\r'], " ").into(),
        (_, json) => json.into(),
    })
}

/// Each cell with no quotes round a string, and nothing for null. A `dynamic` stays JSON.
fn text_cells<'a>(result: &'a ResultTable, row: &'a [Box<RawValue>]) -> impl Iterator<Item = String> {
    result.columns.iter().zip(json_cells(result, row)).map(|(column, json)| match (column.kind, &*json) {
        (_, "null") => String::new(),
        (KustoType::Dynamic, _) => json.into_owned(),
        _ => serde_json::from_str(&json).unwrap_or_else(|_| json.to_string()),
    })
}

/// Logs are written by strangers, and must not move the cursor or reorder the line.
fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    printable
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Schema;

    fn print(format: ResultFormat) -> String {
        print_on(None, format)
    }

    fn print_on(screen_width: Option<usize>, format: ResultFormat) -> String {
        let schema: Schema = "n:long,ok:bool,text:string,d:dynamic".parse().unwrap();
        let rows = "[[9007199254740993,1,\"日本\",{\"a\":\n1.10}],[null,false,\"a,\\u001b\\n\",\"x\"]]";
        let result =
            ResultTable { columns: schema.columns().to_vec(), rows: serde_json::from_str(rows).unwrap() };
        let mut out = Vec::new();
        format.write(&result, screen_width, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn json_keeps_digits_and_nesting_on_one_line() {
        let lines = [
            r#"{"n":9007199254740993,"ok":true,"text":"日本","d":{"a": 1.10}}"#,
            r#"{"n":null,"ok":false,"text":"a,\u001b\n","d":"x"}"#,
        ];
        assert_eq!(print(ResultFormat::Json).lines().collect::<Vec<_>>(), lines);
    }

    #[test]
    fn csv_quotes_what_it_must() {
        let text = "n,ok,text,d\n9007199254740993,true,日本,\"{\"\"a\"\": 1.10}\"\n,false,\"a,\x1b\n\",\"\"\"x\"\"\"\n";
        assert_eq!(print(ResultFormat::Csv), text);
    }

    #[test]
    fn a_table_that_would_wrap_is_shown_as_records() {
        assert_eq!(print_on(Some(48), ResultFormat::Table), print(ResultFormat::Table));
        let narrow = print_on(Some(47), ResultFormat::Table);
        assert!(
            narrow.ends_with("--- row 2 of 2\nok    false\ntext  a,\\u{1b}\\n\nd     \"x\"\n"),
            "{narrow}"
        );
    }

    #[test]
    fn a_table_lines_up_and_shows_control_characters() {
        let lines = [
            r#"               n  ok     text        d"#,
            r#"----------------  -----  ----------  -----------"#,
            r#"9007199254740993  true   日本        {"a": 1.10}"#,
            r#"                  false  a,\u{1b}\n  "x""#,
        ];
        assert_eq!(print(ResultFormat::Table).lines().collect::<Vec<_>>(), lines);
    }
}
