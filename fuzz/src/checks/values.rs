//! The parsers of single values.

use adxflow::parse::json::Scanner;
use adxflow::pipeline::expr::{Environment, EventTree, Expr, Val};
use adxflow::table::time::{DatetimeReader, read_timespan, write_datetime, write_timespan};
use bumpalo::Bump;

/// An expression is either refused with a message, or gives a value that can be written as JSON.
pub fn check_expression(text: &str) {
    // It would open the file that it names.
    if text.contains("Lookup") {
        return;
    }
    let mut environment =
        Environment { vars: [("limit".to_owned(), 5.into())].into(), ..Environment::default() };
    match Expr::compile(text, &mut environment, &mut |name| name.len()) {
        Err(error) => assert!(!error.to_string().is_empty()),
        Ok(expression) => {
            let fields = [Val::Undefined, Val::Str("é 10.1.2.3,😀=-1e3"), Val::Number(-2.5), Val::Null];
            let (mut scanner, arena, mut json) = (Scanner::default(), Bump::new(), Vec::new());
            let tree = EventTree::empty(&mut scanner, &arena);
            expression.eval(&|field| fields[field % fields.len()], &tree).write_json(&mut json);
            serde_json::from_slice::<&serde_json::value::RawValue>(&json).expect("the value is JSON");
        }
    }
}

/// What is read can be written, and then reads as the same.
pub fn check_times(text: &[u8]) {
    let zone = adxflow::config::time_zone("Europe/London").expect("the zone is known");
    let mut reader = DatetimeReader::new(zone);
    if let Some(ticks) = reader.read(text) {
        let mut written = Vec::new();
        write_datetime(ticks, &mut written);
        assert_eq!(reader.read(&written), Some(ticks));
    }
    if let Some(ticks) = read_timespan(text) {
        let mut written = Vec::new();
        write_timespan(ticks, &mut written);
        assert_eq!(read_timespan(&written), Some(ticks));
    }
}
