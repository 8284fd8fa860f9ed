//! Follows a mapping's paths through a record.

use super::record::{Input, Object, object_json};
use crate::table::mapping::Step;

pub fn select<'a>(record: &'a Object, steps: &[Step]) -> Option<Input<'a>> {
    match steps {
        [] => Some(object_json(record)),
        [Step::Field(name), rest @ ..] => descend(record.get(name.as_str())?, rest),
        [Step::Index(_), ..] => None,
    }
}

fn descend<'a>(value: &'a Input, steps: &[Step]) -> Option<Input<'a>> {
    match steps {
        [] => Some(value.borrowed()),
        [Step::Field(_), ..] => select(&value.as_object()?, steps).map(Input::into_owned),
        [Step::Index(index), rest @ ..] => {
            descend(value.as_array()?.get(*index)?, rest).map(Input::into_owned)
        }
    }
}

/// `object` without the fields that `paths` lead to.
pub fn without(mut object: Object, paths: &[&[Step]]) -> Input<'static> {
    object.retain(|name, value| {
        let inner: Vec<&[Step]> = (paths.iter())
            .filter_map(|path| match path {
                [Step::Field(first), rest @ ..] if first == name => Some(rest),
                _ => None,
            })
            .collect();
        if inner.iter().any(|path| path.is_empty()) {
            return false;
        }
        if let Some(nested) = (!inner.is_empty()).then(|| value.as_object()).flatten() {
            *value = without(nested, &inner);
        }
        true
    });
    object_json(&object)
}
