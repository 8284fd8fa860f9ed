//! What the path of a kubelet's log file says of its container.

use crate::event::{Field, Slot, Store};

/// Appends `namespace`, `pod` and `container`, if the path has them and the envelope does not.
pub fn pod_fields(path: &str, store: &mut Store, envelope: &mut Vec<Field>) {
    for (name, text) in
        ["namespace", "pod", "container"].into_iter().zip(names_in(path).into_iter().flatten())
    {
        let slot = store.names.slot(Slot::ROOT, name.as_bytes());
        if envelope.iter().all(|field| field.slot != slot) {
            envelope.push(Field { slot, value: store.scratch.add(text.as_bytes()) });
        }
    }
}

/// `pods/NAMESPACE_POD_UID/CONTAINER/0.log`, or `containers/POD_NAMESPACE_CONTAINER-ID.log`. No name has a `_`.
fn names_in(path: &str) -> Option<[&str; 3]> {
    let mut parts = path.rsplit(std::path::is_separator);
    let (stem, folder) = (parts.next()?.rsplit_once(".log")?.0, parts.next()?);
    if folder.ends_with("containers")
        && let Some((names, id)) = stem.rsplit_once('-')
        && let Some([pod, namespace, container]) = three_names(names)
    {
        return id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some([namespace, pod, container]);
    }
    let [namespace, pod, _uid] = three_names(parts.next()?)?;
    parts.next()?.ends_with("pods").then_some([namespace, pod, folder])
}

fn three_names(text: &str) -> Option<[&str; 3]> {
    let mut names = text.split('_');
    Some([names.next()?, names.next()?, names.next()?]).filter(|_| names.next().is_none())
}
