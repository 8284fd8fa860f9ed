use std::io::Read;

use super::*;
use crate::event::{Kind, Slot, Text, Value};
use crate::table::{Cell, Column, Conversion, KustoType};

pub const SCHEMA: &str =
    "b:bool,i:int,l:long,r:real,m:decimal,s:string,t:datetime,p:timespan,g:guid,d:dynamic,never:string";

fn cell_text(kind: KustoType, number: u32) -> String {
    match kind {
        KustoType::Bool => number.is_multiple_of(2).to_string(),
        KustoType::Int | KustoType::Long => (i64::from(number) - 3).to_string(),
        KustoType::Datetime => jiff::Timestamp::from_second(i64::from(number) - 3).unwrap().to_string(),
        KustoType::Real | KustoType::Decimal => format!("{number}.25"),
        KustoType::Timespan => format!("{number}ms"),
        KustoType::Guid => format!("{number:032x}"),
        // Lengths on both sides of the dictionary's inline size, with shared prefixes.
        KustoType::String | KustoType::Dynamic => {
            format!("{}{number}", ["\0é", "\"\\", "\r\n,"][number as usize % 3].repeat(number as usize % 14))
        }
    }
}

pub fn random_rows(schema: &Arc<Schema>, random: &mut fastrand::Rng, distinct: u32) -> Rows {
    let rows = random.usize(1..700);
    let mut column = |column: &Column| {
        let null_percent = *random.choice(&[0, 0, 30, 100]).unwrap();
        let (mut source, mut cells) = (Vec::new(), Vec::new());
        for row in 0..rows as u32 {
            if column.name != "never" && random.u32(..100) >= null_percent {
                let start = source.len();
                source.extend(cell_text(column.kind, random.u32(..distinct)).bytes());
                cells.push(Cell {
                    row,
                    slot: Slot::ROOT,
                    value: Value::new(Kind::Text, start, source.len()),
                });
            }
        }
        let (text, mut misfits) = (Text { source: &source, ..Text::default() }, Vec::new());
        let array = Conversion {
            text,
            rows,
            datetimes: &mut Default::default(),
            is_inferred: false,
            misfits: &mut misfits,
        }
        .column(column.kind, &cells);
        assert!(misfits.is_empty());
        array
    };
    let columns: Vec<_> = schema.columns().iter().map(&mut column).collect();
    Rows::new(schema.clone(), rows, columns).slice(rows / 5, rows - rows / 5)
}

/// A file of three blocks, its size as they report it, and its size as foretold.
fn file(schema: &str, settings: &Settings) -> (Vec<u8>, usize, usize) {
    let (schema, mut random) = (Arc::new(schema.parse().unwrap()), fastrand::Rng::with_seed(3));
    let encoder = Encoder::new(Arc::clone(&schema), settings.clone()).unwrap();
    let mut writer = encoder.start_file(Vec::new()).unwrap();
    let (mut reported, mut foretold) = (0, 0);
    for distinct in [5, 1000, u32::MAX / 2] {
        let batches: Vec<Rows> = (0..4).map(|_| random_rows(&schema, &mut random, distinct)).collect();
        foretold += batches.iter().map(|rows| settings.raw_bytes(&schema, rows)).sum::<usize>();
        let block = encoder.encode(&batches).unwrap();
        reported += block.raw_bytes();
        writer.append(block).unwrap();
    }
    (writer.finish().unwrap(), reported, foretold)
}

#[test]
fn text_is_one_gzip_member_of_the_size_that_was_foretold() {
    for (settings, schema) in [
        (Settings::of(Format::Json), SCHEMA),
        (Settings::of(Format::Json), "l:long"),
        (Settings::of(Format::Multijson), SCHEMA),
        (Settings { cell_is_record: true, ..Settings::of(Format::Json) }, "d:dynamic"),
        (Settings::of(Format::Csv), SCHEMA),
        (Settings::of(Format::Csv), "l:long"),
        (Settings::of(Format::Raw), "_raw:string,l:long"),
    ] {
        let (gzip, reported, foretold) = file(schema, &settings);
        let mut text = Vec::new();
        flate2::read::GzDecoder::new(&gzip[..]).read_to_end(&mut text).unwrap();
        assert_eq!(reported, text.len(), "{settings:?}");
        assert!(
            (reported..reported * 101 / 100).contains(&foretold),
            "{foretold} for {reported}: {settings:?}"
        );
        assert!(text == file(schema, &Settings { codec: Codec::new(Compression::None, None), ..settings }).0);
    }
}

#[test]
fn the_size_of_avro_records_is_foretold() {
    let (_, reported, foretold) = file(SCHEMA, &Settings::of(Format::Avro));
    assert_eq!(foretold, reported);
}

#[test]
fn avro_that_an_earlier_release_sealed_is_still_known() {
    assert!(Format::is_sealed_as("avro", "avro") && Format::is_sealed_as("apacheavro", "avro"));
    assert!(!Format::is_sealed_as("apacheavro", "apacheavro"));
}
