//! Generated expressions must give what Node gives, and damaged ones must never panic.

use std::io::{Seek, Write};
use std::process::Command;

use fastrand::Rng;

use super::tests::{evaluate, has_place};

const EVENT: &str = r#"{"int": 404, "real": -2.5, "zero": 0, "digits": "007", "blank": "", "yes": true,
    "nothing": null, "line": " GET /a//b?x=1&y=é2 Ab_c\n9 ", "list": [1, "a", null, [2, 3]], "one": [5],
    "object": {"1": false, "a": {"b": "x\"y"}, "length": 3}, "encoded": "{\"a\": [1.5, \"é\\n\"]}"}"#;

const LEAVES: &str = r"int real zero digits blank yes nothing line line line line list list one object encoded
    missing null undefined true false NaN Infinity 0 1 2 3 (-1) (-4) 0.5 0.125 16 1e21 1.5e-7 123456789e12 0.00001
    4294967297 0xff '' 'a' 'b' '/' '1' '404' '\t12\n' '0x1f' '-.5' '5.' '1,2' 'é' 'length' '%41' '$&$1' '$`$$' [] [0]";

const OPERATORS: &str = "+ + - * / % == == != === !== < <= > >= && || & | ^ << >> >>>";

const PATTERNS: &str = r"/a/ /\d+/ /\d*/g /(\w)(\d)?/ /(\w)=(.)/g /\s+/g /^\s|\s$/g /[^a-c\d]/gi /\b/g /\/+/ /^\d/m
    /c.9/ /c.9/s /[\W_]+?/g /(?:)/ /(a)|(b)/ /[\w-.]{2,3}/g /(?<key>[xy])=/g /\x41|\u00e9/ /[/?]/";

/// `#` is an operand, `@` an operator and `§` a pattern.
const FORMS: &str = r"#@# #@# #@# #@# #@#@# #@#@#@# !#@# -#@# +# ~# typeof(#) #?#:# #@#?#:#?#:# #??# `${#}-${#}`
    [#,#] #[#] #.length #.a #?.a.b #.includes(#) #.includes(#,#) #.indexOf(#) #.indexOf(#,#) #.lastIndexOf(#)
    #.startsWith(#) #.startsWith(#,#) #.endsWith(#) #.slice(#) #.slice(#,#) #.substring(#,#) #.substr(#,#)
    #.charAt(#) #.at(#) #.split(#) #.split(#,#) #.split(§) #.split(§,#) #.split(#).pop() #.join(#) #.concat(#,#)
    #.replace(#,#) #.replaceAll(#,#) #.replace(§,#) #.replace(§,'$2$<key>$01') #.match(§) #.search(§) §.test(#)
    §.exec(#) #.toLowerCase() #.toUpperCase() #.trim() #.trimStart() #.trimEnd() #.padStart(9,#) #.padEnd(5)
    #.repeat(2) #.toString() #.toFixed(2).concat('s') #.toFixed() #.hasOwnProperty(#) Number(#) String(#) Boolean(#)
    parseInt(#) parseInt(#,16) parseFloat(#) isNaN(#) isFinite(#) Number.isInteger(#) Array.isArray(#)
    JSON.parse(#) JSON.stringify(#) JSON.stringify({a:#,b:#}) Math.round(#) Math.floor(#) Math.ceil(#)
    Math.abs(#) Math.trunc(#) Math.min(#,#) Math.max(#,#) encodeURIComponent(#) decodeURIComponent(#)";

const ORACLE: &str = r"
    const [event, ...texts] = JSON.parse(require('fs').readFileSync(0, 'utf8'));
    Object.assign(globalThis, JSON.parse(event), {missing: undefined});
    const safely = (step) => { try { return step(); } catch { return undefined; } };
    const show = (value) => typeof value == 'number' ? String(value) : String(JSON.stringify(value));
    console.log(texts.map((text) => show(eval(text))).join('\n'));
";

fn pick(words: &'static str, rng: &mut Rng) -> &'static str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

/// An expression, and the same for Node with each step guarded against throwing.
fn generate(depth: u32, rng: &mut Rng) -> (String, String) {
    if depth == 0 {
        let leaf = format!("({})", pick(LEAVES, rng));
        return (leaf.clone(), leaf);
    }
    let (mut ours, mut guarded) = (String::new(), String::new());
    for c in pick(FORMS, rng).chars() {
        let twice = |text: String| (text.clone(), text);
        let pieces = match c {
            '#' => generate(rng.u32(..depth), rng),
            '@' => twice(format!(" {} ", pick(OPERATORS, rng))),
            '§' => twice(pick(PATTERNS, rng).to_owned()),
            _ => twice(c.to_string()),
        };
        ours += &pieces.0;
        guarded += &pieces.1;
    }
    (format!("({ours})"), format!("safely(() => {guarded})"))
}

#[test]
#[ignore = "needs node"]
fn generated_expressions_agree_with_node() {
    let mut rng = Rng::with_seed(1);
    let (texts, guarded): (Vec<_>, Vec<_>) =
        (0..20_000).map(|count| generate(1 + count % 4, &mut rng)).unzip();
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(&serde_json::to_vec(&[vec![EVENT.to_owned()], guarded].concat()).unwrap()).unwrap();
    input.rewind().unwrap();
    let output = Command::new("node").args(["-e", ORACLE]).stdin(input).output().unwrap();
    let answers = String::from_utf8(output.stdout).unwrap();
    assert_eq!(answers.lines().count(), texts.len(), "{}", String::from_utf8_lossy(&output.stderr));

    let differences = texts.iter().zip(answers.lines()).filter_map(|(text, answer)| {
        let ours = evaluate(text, EVENT).unwrap_or_else(|error| error.to_string());
        (ours != answer).then(|| format!("{text} gave {ours}, not {answer}"))
    });
    let differences: Vec<_> = differences.collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn damaged_expressions_give_a_value_or_an_error() {
    let mut rng = Rng::with_seed(2);
    let strays: Vec<char> = "\\'`/([{}]).,$😀é0u ".chars().collect();
    let event = EVENT.replace('é', "😀");
    for _ in 0..1000 {
        let mut text: Vec<char> = generate(2, &mut rng).0.chars().collect();
        let place = rng.usize(..text.len());
        text.splice(place..place + rng.usize(..2), rng.choice(&strays).copied());
        if let Err(error) = evaluate(&String::from_iter(text), &event) {
            assert!(has_place(&error.to_string()), "{error}");
        }
    }
}
