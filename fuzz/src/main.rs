//! Fuzzes every parser. An input's first byte says which: `X` is for expressions, `T` for times, and the others
//! are in `config.yaml`.

#![no_main]

mod records;
mod values;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input {
    [b'X', text @ ..] => values::check_expression(&String::from_utf8_lossy(text)),
    [b'T', text @ ..] => values::check_times(text),
    [source, read_bytes, text @ ..] => records::check(*source, usize::from(read_bytes % 64) + 1, text),
    _ => {}
});
