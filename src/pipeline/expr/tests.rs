use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use bumpalo::Bump;
use serde_json::json;
use tempfile::TempDir;

use super::{CompileError, Environment, EventTree, Expr, JsRegex, Lookups, Picked, Val, Written};
use crate::parse::json::Scanner;

const EVENT: &str = r#"{
    "_raw": "LOGIN uid=42 ok", "_time": 1700000000.123, "status": 404, "verb": "GET", "size_kb": "1.5",
    "note": "", "nothing": null, "path": "/a//b///c", "src": "10.1.2.3", "a-b": 7, "face": "a😀é",
    "id": 12345678901234567891, "price": 1.50, "parts": ["x", 2, [3, null]], "payload": " {\"a\": [1, true]} ",
    "req": {"headers": {"host": "web", "q\"": "\u00e9\n"}, "port": 1, "port": 80}
}"#;

fn environment() -> (Environment, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let sites = "\u{feff}ip,site\r\n10.1.2.3,\"Oslo, HQ\"\r\n10.1.2.3,later\r\n404,lost\r\n";
    std::fs::write(folder.path().join("sites.csv"), sites).unwrap();
    std::fs::write(folder.path().join("open.csv"), "a,b\n1,\"x\n2,y\n").unwrap();
    std::fs::write(folder.path().join("ragged.csv"), "a,b\n1,2,3\n").unwrap();
    let vars = BTreeMap::from([("site".into(), json!("main")), ("limits".into(), json!({"verbs": ["GET"]}))]);
    (
        Environment {
            vars,
            lookups: Lookups::new(folder.path().to_owned(), Vec::new()),
            place: String::new(),
        },
        folder,
    )
}

fn compile(text: &str) -> Result<(Expr, Vec<String>), CompileError> {
    thread_local!(static SHARED: RefCell<(Environment, TempDir)> = RefCell::new(environment()));
    let mut names = Vec::new();
    let mut field = |name: &str| {
        names.push(name.to_owned());
        names.len() - 1
    };
    let expr = SHARED.with_borrow_mut(|(environment, _)| Expr::compile(text, environment, &mut field))?;
    Ok((expr, names))
}

/// The result as JSON, except for the values that JSON lacks. Any fast path must agree with it.
pub fn evaluate(text: &str, event: &str) -> Result<String, CompileError> {
    let ((expr, names), arena) = (compile(text)?, Bump::new());
    let show = |value: Val| {
        let mut out = Vec::new();
        match value {
            Val::Undefined | Val::Number(_) => out.extend(value.to_str(&arena).bytes()),
            _ => value.write_json(&mut out),
        }
        String::from_utf8(out).unwrap()
    };
    let mut scanner = Scanner::default();
    let tree = EventTree::empty(&mut scanner, &arena);
    let fields = tree.parse_json(event).unwrap();
    let field = |number: usize| fields.member(&names[number], &arena);
    let written = |number| match field(number) {
        Val::Undefined => Written::Missing,
        Val::Str(text) => Written::Text(text.as_bytes()),
        Val::Digits(digits) => Written::Number(digits.as_bytes()),
        _ => Written::Other,
    };
    let value = expr.eval(&field, &tree);
    if let Some(truth) = expr.quick_truth(&written) {
        assert_eq!(truth, value.is_truthy(), "{text} of {event}");
    }
    if let Some(picked) = expr.quick_choice(&written) {
        let picked = match picked {
            Picked::Undefined => Val::Undefined,
            Picked::Null => Val::Null,
            Picked::Constant(place) => expr.constant(place),
            Picked::Field(number) => field(number),
        };
        assert_eq!(show(picked), show(value), "{text} of {event}");
    }
    let mut joined = Vec::new();
    if expr.quick_text(&written, &mut joined) {
        assert_eq!(Some(&joined[..]), value.as_str().map(str::as_bytes), "{text} of {event}");
    }
    Ok(show(value))
}

#[test]
fn fast_paths_take_the_usual_tests_and_agree_with_the_tree() {
    let operators = ["==", "!=", "===", "!==", "<", "<=", ">", ">="];
    let constants = ["'ab'", "''", "'4'", "4", "0.5", "-0", "NaN", "null"];
    let mut tests: Vec<String> =
        ["a", "a + b", "`${a}/${b}`", "a.toLowerCase() + '-'", "a.toUpperCase()"].map(String::from).into();
    let object = "{ab: 1, ab: 2, a: null, '4': 'four', 'éa': 3, 'undefined': 0}";
    tests.extend(["[a]", "[a.toLowerCase()] ?? b"].map(|key| format!("({object}{key})")));
    tests.extend(["(a ?? c ?? 1)", "/^a/.test(a)", "/4|nd/.test(a)", "/b$/.test(a)"].map(String::from));
    for constant in constants {
        tests.extend(operators.map(|operator| format!("a {operator} {constant}")));
        tests.extend(["startsWith", "endsWith", "includes"].map(|method| format!("a.{method}({constant})")));
    }
    let values =
        r#""ab" "Éa" "aB" "abc" "cab" "a" "" "4" "04" "0.5" 4 4.0 5e-1 0 -3 null true ["ab"]"#.split(' ');
    let events: Vec<String> =
        values.map(|value| format!(r#"{{"a":{value},"b":"x"}}"#)).chain(["{}".into()]).collect();
    for (test, event) in tests.iter().flat_map(|test| events.iter().map(move |event| (test, event))) {
        for shape in ["T", "!(T)", "T || b == 'y'", "b && T", "T ? 'yes' : b == 'x' ? 1 : undefined"] {
            evaluate(&shape.replace('T', test), event).unwrap();
        }
    }
    let (expr, _) = compile("a <= 4 && !b.startsWith('x') ? 'low' : 'high'").unwrap();
    let picked = expr.quick_choice(&|number| Written::Text([&b"3"[..], b"yx"][number]));
    assert!(matches!(picked, Some(Picked::Constant(place)) if expr.constant(place).as_str() == Some("low")));
}

/// Each line is an expression, ` → ` and what is expected of it.
fn cases(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.trim().lines().map(|line| line.trim().split_once(" → ").unwrap())
}

fn check(table: &str) {
    let outcome = |text| evaluate(text, EVENT).unwrap_or_else(|error| error.to_string());
    let wrong: Vec<_> = cases(table).map(|(text, wanted)| (text, wanted, outcome(text))).collect();
    let wrong: Vec<_> = wrong.iter().filter(|(_, wanted, got)| wanted != got).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_common_shapes_work() {
    check(
        r#"
        true → true
        status == '404' → true
        status === '404' → false
        verb → "GET"
        'web:access' → "web:access"
        verb == 'PUT' ? 1 : verb == 'GET' ? 2 : 3 → 2
        req && req.port ? req.port : null → 80
        region || note || 'unknown' → "unknown"
        _raw.match(/uid=(\d+)/)[1] → "42"
        _raw.match('u.d')[0] → "uid"
        _raw.match(/uid=(?<uid>\d+)/).groups.uid → "42"
        [nothing !== null, missing !== null, missing == null] → [false,true,true]
        req.headers.host + parts[0] + parts[2][0] → "webx3"
        verb != 'debug' && note !== '' → false
        [status >= 250, size_kb < '10', size_kb < 1] → [true,true,false]
        Number(size_kb) * 1024 + +size_kb → 1537.5
        _raw.indexOf('LOGIN') > -1 → true
        !trace_id → true
        site || C.vars.site → "main"
        `${verb}:${`${status + 1}`}` → "GET:405"
        src + ':' + status → "10.1.2.3:404"
        /^log/i.test(_raw) → true
        JSON.parse(payload).a[1] → true
        [req === req, req.headers == req, {a: verb}.a, {a: 1, a: 2}[note + 'a'], C.vars.limits.verbs.length] → [true,false,"GET",2,1]
        JSON.stringify([req.headers, C.vars.limits, '\b']) → "[{\"host\":\"web\",\"q\\\"\":\"\\u00e9\\n\"},{\"verbs\":[\"GET\"]},\"\\b\"]"
        JSON.stringify({a: JSON.parse(payload), 'b c': verb, d: missing}) → "{\"a\":{\"a\":[1,true]},\"b c\":\"GET\"}"
        path.replace(/\/+/g, '/') → "/a/b/c"
        note.length == 0 → true
        C.Lookup('sites.csv', 'ip').match(src, 'site') → "Oslo, HQ"
        ['GET', 'HEAD'].includes(verb) && C.vars.limits.verbs.includes(verb) && _raw.includes('ok') → true
        typeof req + typeof missing + typeof status → "objectundefinednumber"
        [_raw.substring(9, 6), _raw.slice(-2), src.split('.').join('-'), src.split('.').pop()] → ["uid","ok","10-1-2-3","3"]
        [_raw.startsWith('LOG'), _raw.endsWith('LOG'), ` ${verb} `.trim().toLowerCase()] → [true,false,"get"]
        Date.now() > 1.7e12 && new Date() > 1.7e12 → true
        [Math.floor(_time), Math.round(-2.5), Math.max(1, size_kb)] → [1700000000,-2,1.5]
        __e['a-b'] + __e.status → 411
        missing?.a?.[0] ?? note ?? 1 → ""
        2 ** 3 ** 2 - 1 - 1 /* why */ // not → 510
        "#,
    );
}

#[test]
fn what_would_throw_is_undefined() {
    check(
        r#"
        [missing.length > 3, missing.length < 3] → [false,false]
        nothing.a.b → undefined
        status.toLowerCase() → undefined
        _raw.match(/absent(.)/)[1] → undefined
        JSON.parse(_raw) || 'bad' → "bad"
        decodeURIComponent('%4') → undefined
        "#,
    );
}

#[test]
fn numbers_and_strings_follow_javascript() {
    check(
        r#"
        [id, price, `${id}`, `${price}`] → [12345678901234567891,1.50,"12345678901234567891","1.5"]
        [1e21, 1e20, 1.5e-7, 1e-6, 0.1 + 0.2, -0, 0 / 0] → [1e+21,100000000000000000000,1.5e-7,0.000001,0.30000000000000004,0,null]
        [+' 0x1f ', +'', +'1x', +'inf', +[7], parseInt('12px')] → [31,0,null,null,7,12]
        [(2.5).toFixed(0), (0.125).toFixed(2), (1.005).toFixed(2), (255).toString(16)] → ["3","0.13","1.00","ff"]
        [face.length, face.indexOf('é'), face.slice(1, 3), face.slice(2), face[1]] → [4,3,"😀","�é","�"]
        ['\ud83d\ude00' < '\uffff', '\u{1F600}\x41\0'] → [true,"😀A\u0000"]
        req.headers['q"'] → "é\n"
        parts + '' → "x,2,3,"
        'abc'.replace(/b*/g, '-') → "-a--c-"
        _raw.replace(/(?<k>\w+)=(\d+)/, '$2 $<k> $$ $3') → "LOGIN 42 uid $ $3 ok"
        "#,
    );
}

#[test]
fn the_library_works() {
    check(
        r#"
        C.env.CARGO_MANIFEST_DIR.length > 0 && C.env['NOT SET'] === undefined → true
        C.os.hostname().length > 0 → true
        C.Time.strftime(_time, '%Y-%m-%d %H:%M:%S.%L %-I%p %Z') → "2023-11-14 22:13:20.123 10PM +0000"
        C.Time.strftime(missing, '%Y') ?? C.Time.strftime(nothing, '%Y') → undefined
        C.Time.strptime('14/Nov/2023:23:13:20 +0100', '%d/%b/%Y:%H:%M:%S %Z').getTime() / 1000 → 1700000000
        C.Time.strptime('2023-11-14T22:13:20.120Z', '%Y-%m-%dT%H:%M:%S.%L%Z') → "2023-11-14T22:13:20.120Z"
        C.Time.strptime('22:13 -01:30 2023', '%H:%M %Z %Y') → "2023-01-01T23:43:00.000Z"
        [+C.Time.strptime('1970-01-02', '%Y-%m-%d'), +C.Time.strptime(status, '%s')] → [86400000,404000]
        C.Time.strptime('2023-02-30', '%Y-%m-%d') → null
        C.Time.adjustTZ(1700000000, 'America/New_York') → 1699982000000
        [new Date(_time * 1000).toISOString(), Date.parse('1970-01-02'), new Date(verb)] → ["2023-11-14T22:13:20.123Z",86400000,null]
        [C.Mask.md5('abc'), C.Mask.md5(missing)] → ["900150983cd24fb0d6963f7d28e17f72",null]
        [C.Mask.sha1('abc', 4), C.Mask.sha256('abc', -4), C.Mask.sha512('abc', 4)] → ["a999","15ad","ddaf"]
        C.Mask.repeat() + C.Mask.repeat(verb.length, '*') + C.Mask.REDACTED → "XXXX***REDACTED"
        [C.Mask.isCC('4111 1111 1111 1111'), C.Mask.isCC('4111111111111112'), C.Mask.isCC(0)] → [true,false,false]
        [C.Net.cidrMatch('10.0.0.0/8', src), C.Net.cidrMatch('fd00::/8', src)] → [true,false]
        [C.Net.isPrivate(src), C.Net.isPrivate('172.32.0.1'), C.Net.isIpV6('::1'), C.Net.isIp(verb)] → [true,false,true,false]
        [C.Decode.base64('w6k='), C.Decode.base64('Pz8_'), C.Decode.base64('!'), C.Encode.base64('é')] → ["é","???",null,"w6k="]
        [C.Decode.hex('0xff'), C.Decode.uri('a%20%C3%A9'), C.Encode.uri('a/é')] → [255,"a é","a%2F%C3%A9"]
        [C.Lookup('sites.csv').match(status), C.Lookup('sites.csv').match(verb, 'site')] → [true,null]
        "#,
    );
}

/// QuickJS gives the line of a mistake, and the compiled subset points at the character.
pub(super) fn has_place(message: &str) -> bool {
    message.ends_with('^') || message.starts_with("SyntaxError") && message.contains(", in line ")
}

#[test]
fn a_mistake_is_refused_with_its_cause() {
    let table = r"
        status = 404 → an expression cannot assign
        parts.mop(1) → there is no method `mop`
        parts.map(x => x +) → SyntaxError
        C.Crypto.encrypt(src) → there is no function `C.Crypto.encrypt`
        let x → `let` starts a statement
        /(a/.test(verb) → bad regular expression: unclosed group
        C.vars.sight → there is no variable `sight`
        C.Lookup(verb).match(src) → file and key column must be constant strings
        C.Lookup('absent.csv').match(src) → cannot read lookup file
        C.Lookup('ragged.csv').match(src) → row 1 has more cells
        C.Lookup('open.csv').match(src) → row 1 has a quote that is not closed
        C.Lookup('sites.csv').match(src, 'town') → has no column `town`; its columns are: ip, site
        C.Time.strftime(_time, '%K') → `%K` is not supported
        C.Time.adjustTZ(_time, 'Mars/Base') → is not a time zone
        C.Net.cidrMatch('10.0.0/8', src) → is not an address range
        'open → no closing '
        007 → cannot start with 0
        status + → the expression ends
    ";
    let wrong = cases(table).filter_map(|(text, cause)| {
        let message = compile(text).err().map(|error| error.to_string()).unwrap_or_default();
        (!message.contains(cause) || !has_place(&message)).then(|| format!("{text}: {message}"))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

#[test]
fn an_error_points_at_the_place() {
    let message = compile("'é' + a b").unwrap_err().to_string();
    assert_eq!(message, "expected an operator, but found `b`, at character 9:\n  'é' + a b\n          ^");
}

#[test]
fn length_nesting_and_results_are_capped() {
    for piece in ["(", "[", "!", "a?b:", "a+", "a**", "`${", "a[", "a.", "String(", "a.concat(", "{a:"] {
        let message = compile(&format!("{}a", piece.repeat(5000))).unwrap_err().to_string();
        assert!(message.contains("nested over"), "{piece}: {message}");
    }
    assert!(compile(&" ".repeat(70_000)).unwrap_err().to_string().contains("longer than"));
    assert_eq!(evaluate(&format!("{}status", "verb == 'x' || ".repeat(500)), EVENT).unwrap(), "404");
    let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(100), "]".repeat(100));
    assert_eq!(evaluate("String(a)", &deep).unwrap(), "undefined");
    check(
        r"
        verb.repeat(1e9) ?? verb.padStart(1e18) → undefined
        verb.repeat(9).replace(/./g, verb.repeat(1e3)).replaceAll('G', verb.repeat(1e3)) → undefined
        ",
    );
}

#[test]
fn only_a_constant_has_a_constant_truth() {
    let truth = |text| compile(text).unwrap().0.constant_truth();
    let truths = ["true", "C.vars.site == 'other'", "status", "Date.now() > 0"].map(truth);
    assert_eq!(truths, [Some(true), Some(false), None, None]);
}

#[test]
fn patterns_mean_what_they_do_in_javascript() {
    let table = r"
        /^\d$/ → 7 ٣
        ^\w+$ → a_1 é
        /\bx/ → éx ax
        /a\/b/i → A/B ab
        ^[\w-.]+$ → a-b.c a,b
        ^[[&&~~]+$ → [&~ a
        ^{a}x{2}$ → {a}xx {a}x
        ^\<[^]\>$ → <a> a
        /var/log → /var/log var
    ";
    for (pattern, samples) in cases(table) {
        let (hit, miss) = samples.split_once(' ').unwrap();
        let regex = JsRegex::parse(pattern).unwrap().regex;
        assert!(regex.is_match(hit) && !regex.is_match(miss), "{pattern}");
    }
    assert_eq!(["/a/gi", "/a/"].map(|text| JsRegex::parse(text).unwrap().is_global), [true, false]);
}

fn sites_by(column: &str) -> super::WantedTable {
    super::WantedTable { file: "sites.csv".into(), key_columns: vec![column.into()], ..Default::default() }
}

#[test]
fn a_lookup_file_is_read_once() {
    let (mut environment, folder) = environment();
    let by_address = environment.lookups.table(&sites_by("ip")).unwrap();
    folder.close().unwrap();
    assert!(Arc::ptr_eq(&by_address, &environment.lookups.table(&sites_by("ip")).unwrap()));
    let by_site = environment.lookups.table(&sites_by("site")).unwrap();
    assert_eq!(by_site.columns(), ["ip", "site"]);
    assert_eq!(by_site.answer(Some("lost"), Some(0)).unwrap().as_str(), Some("404"));
}

#[test]
fn a_reload_keeps_a_lookup_table_until_its_file_changes() {
    let (mut environment, folder) = environment();
    let first = environment.lookups.table(&sites_by("ip")).unwrap();
    let reload =
        || Lookups::new(folder.path().to_owned(), vec![first.clone()]).table(&sites_by("ip")).unwrap();
    assert!(Arc::ptr_eq(&first, &reload()));
    std::fs::write(folder.path().join("sites.csv"), "ip,site\n404,found\n").unwrap();
    assert_eq!(reload().answer(Some("404"), Some(1)).unwrap().as_str(), Some("found"));
}

#[test]
fn threads_share_an_expression() {
    let (expr, _) = compile(r"text.replace(/(\d)/, '<$1>')").unwrap();
    let run = |text| {
        let (mut scanner, arena) = (Scanner::default(), Bump::new());
        expr.eval(&|_| Val::Str(text), &EventTree::empty(&mut scanner, &arena)).as_str().map(str::to_owned)
    };
    let results = std::thread::scope(|scope| {
        ["a1", "2b"].map(|text| scope.spawn(move || run(text))).map(|thread| thread.join().unwrap().unwrap())
    });
    assert_eq!(results, ["a<1>", "<2>b"]);
}
