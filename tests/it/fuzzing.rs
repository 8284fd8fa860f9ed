//! A short run of the fuzzer's checks, on its seeds and on seeded mutations of them. `FUZZ_SEED` and `FUZZ_ROUNDS`
//! make another run, or a longer one.

#[path = "../../fuzz/src/checks/mod.rs"]
mod checks;

use checks::chunks::{NUMBER, REPEAT, SECRET};
use fastrand::Rng;

const ROUNDS: u64 = 600;

fn seeds() -> Vec<Vec<u8>> {
    let folder = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/seeds"));
    let files = folder.min_depth(1).sort_by_file_name().into_iter();
    files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect()
}

fn check(input: &[u8]) {
    let passes = std::panic::catch_unwind(|| checks::check(input)).is_ok();
    assert!(passes, "the input was b\"{}\"", input.escape_ascii());
}

fn mutate(text: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let (at, from) = (random.usize(..=text.len()), random.usize(..other.len()));
    let end = text.len().min(at + random.usize(1..40));
    match random.u8(..8) {
        0 => _ = text.drain(at..end.min(at + 3)),
        1 => text.insert(at, random.u8(..)),
        2 => text.insert(at, *random.choice(b"\"\\{}[],:=| \n\t<&").unwrap()),
        3 => _ = text.splice(at..at, other[from..].iter().copied().take(end - at)),
        4 | 5 => _ = text.splice(at..at, SECRET.bytes()),
        _ => {
            text.insert(end, REPEAT);
            text.splice(end..end, random.bool().then_some(NUMBER));
            text.insert(at, REPEAT);
        }
    }
}

#[test]
fn every_seed_passes() {
    seeds().iter().for_each(|seed| check(seed));
}

#[test]
fn mutated_chunks_pass_through_every_pipeline_to_parquet() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (mut random, seeds) = (Rng::with_seed(setting("FUZZ_SEED", 1)), seeds());
    let logs = seeds.iter().filter_map(|seed| match &seed[..] {
        [b'X' | b'T', ..] => None,
        [b'P', source, _, _, text @ ..] | [source, _, text @ ..] => Some((*source, text)),
        _ => None,
    });
    let logs: Vec<_> = logs.collect();
    for round in 0..setting("FUZZ_ROUNDS", ROUNDS) {
        let (source, text) = *random.choice(&logs).unwrap();
        let mut text = text.to_vec();
        for _ in 0..random.u8(1..6) {
            mutate(&mut text, random.choice(&logs).unwrap().1, &mut random);
        }
        // A debug build takes seconds over a megabyte.
        let size = if round % 100 == 0 { 0 } else { random.u8(7..16) };
        check(&[&[b'P', source, random.u8(..), size], &text[..]].concat());
    }
}
