//! What must hold for any input. libFuzzer and the seeded test in `tests/it` share it.

pub mod chunks;
mod plans;
mod records;
mod values;

/// The first byte says what the rest is: `X` is for expressions, `T` for times, `P` for whole chunks through a
/// pipeline, and the others are in `config.yaml`.
pub fn check(input: &[u8]) {
    match input {
        [b'X', text @ ..] => values::check_expression(&String::from_utf8_lossy(text)),
        [b'T', text @ ..] => values::check_times(text),
        [b'P', source, plan, size, text @ ..] => chunks::check(*source, *plan, *size, text),
        [source, read_bytes, text @ ..] => records::check(*source, usize::from(read_bytes % 64) + 1, text),
        _ => {}
    }
}
