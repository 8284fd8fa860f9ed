//! Rewrites LightIngest's spellings, such as `-dontWait:true`, into those that clap reads.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, Command};

use crate::config::Error;
use crate::nearest::nearest;

const NAME: &str = "ingest";

/// Any other command's arguments stay as they are. No error repeats a value, since it may be a secret.
pub fn respell(mut arguments: Vec<OsString>, cli: fn() -> Command) -> Result<Vec<OsString>, Error> {
    let program = arguments.first().and_then(|path| Path::new(path).file_stem());
    if program.is_some_and(|name| name.eq_ignore_ascii_case("LightIngest")) {
        arguments.insert(1, NAME.into());
    }
    let is_command = |at: &usize| {
        !arguments[*at].as_encoded_bytes().starts_with(b"-") && arguments[at - 1] != "--log-format"
    };
    let Some(at) = (1..arguments.len()).find(is_command).filter(|at| arguments[*at] == NAME) else {
        return Ok(arguments);
    };
    let mut cli = cli();
    cli.build();
    let command = cli.find_subcommand(NAME).expect("it is one of the commands");
    let words: Result<Vec<String>, _> =
        arguments.split_off(at + 1).into_iter().map(OsString::into_string).collect();
    let mut words = words.map_err(|_| Error::new("an argument is not UTF-8"))?.into_iter().peekable();

    let (mut flags, mut connection) = (Vec::<(&Arg, Option<String>)>::new(), None);
    while let Some(word) = words.next() {
        let Some((flag, given)) = read_flag(command, &word)? else {
            if connection.replace(word).is_some() {
                return Err(Error::new(
                    "only the connection string may stand without a name: put values in quotes",
                ));
            }
            continue;
        };
        let is_switch = !flag.get_action().takes_values();
        let is_boolean = is_switch || flag.get_id() == "interactive";
        let is_optional = flag.get_num_args().is_some_and(|count| count.min_values() == 0);
        let value = given.map(str::to_owned).or_else(|| {
            words.next_if(|next| match is_boolean {
                true => boolean(next).is_some(),
                false => {
                    !is_optional || (connection.is_some() && matches!(read_flag(command, next), Ok(None)))
                }
            })
        });
        if !matches!(flag.get_action(), ArgAction::Append) {
            flags.retain(|(earlier, _)| earlier.get_id() != flag.get_id());
        }
        match value {
            value if is_boolean => {
                let wrong = || Error::new(format!("--{} takes true or false", long(flag)));
                let is_on = value.map_or(Some(true), |text| boolean(&text)).ok_or_else(wrong)?;
                if is_on || !is_switch {
                    flags.push((flag, (!is_switch).then(|| is_on.to_string())));
                }
            }
            // Scripts pass an empty value for an argument that they do not use.
            Some(text) if text.is_empty() => flags.extend(is_optional.then_some((flag, None))),
            value => flags.push((flag, value)),
        }
    }
    arguments.extend(connection.map(OsString::from));
    arguments.extend(flags.into_iter().map(|(flag, value)| match value {
        Some(value) => format!("--{}={value}", long(flag)).into(),
        None => format!("--{}", long(flag)).into(),
    }));
    Ok(arguments)
}

/// The flag that `word` names and the value in it, or `None` if it is no flag.
fn read_flag<'a, 'b>(
    command: &'a Command,
    word: &'b str,
) -> Result<Option<(&'a Arg, Option<&'b str>)>, Error> {
    let Some(rest) = word.strip_prefix(['-', '/']) else { return Ok(None) };
    let (name, value) = rest.split_once([':', '=']).map_or((rest, None), |(name, value)| (name, Some(value)));
    let wanted = plain(if name == "?" { "help" } else { name });
    let names = || command.get_arguments().flat_map(|flag| names_of(flag).map(move |name| (flag, name)));
    let named = |wanted: &str| names().find(|(_, name)| plain(name) == wanted).map(|(flag, _)| flag);
    match named(&wanted) {
        Some(flag) => Ok(Some((flag, value))),
        None if word.starts_with('/') => Ok(None),
        None => {
            let near =
                nearest(&wanted, names().map(|(_, name)| plain(&name))).filter(|(_, edits)| *edits <= 2);
            let advice = match near.and_then(|(name, _)| named(&name)) {
                Some(flag) => format!("did you mean --{}?", long(flag)),
                None => "see --help".into(),
            };
            Err(Error::new(format!("there is no argument -{name}: {advice}")))
        }
    }
}

fn names_of(flag: &Arg) -> impl Iterator<Item = String> {
    let longs = flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
    longs.map(str::to_owned).chain(flag.get_short().map(String::from))
}

fn long(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}

fn plain(name: &str) -> String {
    name.replace(['-', '_'], "").to_ascii_lowercase()
}

pub fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}
