//! Azure's diagnostic settings wrap their events in `{"records":[…]}`.

use serde::de::IgnoredAny;

/// The array, if the message is an object that holds nothing else. An array that is not valid JSON is returned
/// too, so that a bad record in it costs only itself.
pub fn records(message: &[u8]) -> Option<&[u8]> {
    let opening: [&[u8]; 3] = [b"{", b"\"records\"", b":"];
    let rest =
        opening.into_iter().try_fold(message, |rest, token| rest.trim_ascii_start().strip_prefix(token))?;
    let array = rest.trim_ascii().strip_suffix(b"}")?.trim_ascii_end();
    let [b'[', inside @ .., b']'] = array else { return None };
    if !matches!(inside.trim_ascii_start(), [] | [b'{', ..]) {
        return None;
    }
    let mut values = serde_json::Deserializer::from_slice(array).into_iter::<IgnoredAny>();
    let has_neighbours = values.next()?.is_ok() && values.byte_offset() < array.len();
    (!has_neighbours).then_some(array)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_object_of_nothing_but_records_is_unrolled() {
        let array_of =
            |message: &'static str| records(message.as_bytes()).map(|array| str::from_utf8(array).unwrap());
        assert_eq!(array_of(" { \"records\" :\n[{\"a\":1}] }\n"), Some("[{\"a\":1}]"));
        assert_eq!(array_of(r#"{"records":[]}"#), Some("[]"));
        assert_eq!(array_of(r#"{"records":[{'a':1},{"b":2}]}"#), Some(r#"[{'a':1},{"b":2}]"#));
        for other in [
            r#"{"records":[{"a":1}],"more":[{"b":2}]}"#,
            r#"{"id":1,"records":[{"a":1}]}"#,
            r#"{"records":[1,2]}"#,
            r#"{"records":{"a":1}}"#,
            r#"{"records":[{"a":1}"#,
        ] {
            assert_eq!(array_of(other), None, "{other}");
        }
    }
}
