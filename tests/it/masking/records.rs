//! Random records in every format, each with secrets at any depth and in any legal escaping. The same seed gives the
//! same record with the secrets' replacements in their place, which is what a mask must make of it.

use fastrand::Rng;
use serde_json::{Value, json};

/// Every secret has one of these in it, and no other text does.
pub const MARKS: [&str; 3] = ["41110000", "S3cr", "987-65-"];
pub const CSV_HEADER: &str = "id,a,b,c\n";
const WORDS: [&str; 9] = ["bob", "é😀", "a=b", "\"q\"", "x,y", "<i", "r&d", "p|q", "back\\slash"];

pub fn rules() -> Value {
    json!([
        {"regex": r"\b4111\d{12}\b", "replace": "'CARD'"},
        {"regex": r"password=\S+", "replace": "'password=X'"},
        {"regex": r"^\d{3}-\d\d-\d{4}$", "replace": "'SSN'"},
        {"regex": r#""token":"[^"]*""#, "replace": r#"'"token":"X"'"#},
    ])
}

/// Each character, and whether it is part of a secret or of its replacement.
type Text = Vec<(char, bool)>;

fn plain(text: &str) -> Text {
    text.chars().map(|character| (character, false)).collect()
}

fn around(before: &str, text: Text, after: &str) -> Text {
    [plain(before), text, plain(after)].concat()
}

pub struct Records {
    shape: Rng,
    /// Decides only what the masked records do not have.
    secrets: Rng,
    is_masked: bool,
    /// Each secret as the records spell it.
    pub spellings: Vec<String>,
}

impl Records {
    pub fn new(seed: u64, is_masked: bool) -> Self {
        Self { shape: Rng::with_seed(seed), secrets: Rng::with_seed(!seed), is_masked, spellings: Vec::new() }
    }

    fn secret(&mut self, secret: &str, replacement: &str) -> Text {
        let secret = format!("{secret}{:04}", self.secrets.u32(..10_000));
        (if self.is_masked { replacement } else { &secret })
            .chars()
            .map(|character| (character, true))
            .collect()
    }

    fn card(&mut self, replacement: &str) -> Text {
        self.secret("411100002222", replacement)
    }

    /// `spell` is told whether to escape a character that needs no escape, and given a number to choose a form by.
    fn escape(&mut self, text: Text, spell: impl Fn(char, bool, bool) -> String) -> Text {
        let mut escaped = Text::new();
        for (character, is_secret) in text {
            let random = if is_secret { &mut self.secrets } else { &mut self.shape };
            let (is_eager, is_other_form) = (random.u8(..6) == 0, random.bool());
            let is_free = !(is_secret && self.is_masked);
            let spelt = spell(character, is_eager && is_free, is_other_form && is_free);
            escaped.extend(spelt.chars().map(|character| (character, is_secret)));
        }
        escaped
    }

    fn backslashed(&mut self, text: Text, specials: &str) -> Text {
        self.escape(text, |c, _, _| if specials.contains(c) { format!("\\{c}") } else { c.into() })
    }

    fn json_string(&mut self, text: Text) -> Text {
        let escaped = self.escape(text, |character, is_eager, is_other_form| match character {
            '"' | '\\' if !is_eager => format!("\\{character}"),
            '/' if is_other_form => "\\/".into(),
            '\n' if !is_eager => "\\n".into(),
            _ if !is_eager => character.into(),
            _ => {
                let spell =
                    |unit| if is_other_form { format!("\\u{unit:04X}") } else { format!("\\u{unit:04x}") };
                character.to_string().encode_utf16().map(spell).collect()
            }
        });
        around("\"", escaped, "\"")
    }

    fn xml_text(&mut self, text: Text) -> Text {
        self.escape(text, |character, is_eager, is_other_form| match character {
            _ if is_eager && is_other_form => format!("&#x{:X};", u32::from(character)),
            _ if is_eager => format!("&#{};", u32::from(character)),
            '<' => "&lt;".into(),
            '&' => "&amp;".into(),
            '"' => "&quot;".into(),
            _ => character.into(),
        })
    }

    fn sentence(&mut self) -> Text {
        let mut words = vec![plain("said")];
        for _ in 0..self.shape.usize(1..4) {
            words.push(match self.shape.usize(..5) {
                0 => self.card("CARD"),
                1 => around("/in?password=", self.secret("S3cr\"e=t,", "X"), ""),
                _ => plain(WORDS[self.shape.usize(..WORDS.len())]),
            });
        }
        words.join(&(' ', false))
    }

    /// The text of a value.
    fn value(&mut self, depth: usize) -> Text {
        match self.shape.usize(..if depth < 3 { 8 } else { 6 }) {
            0 => self.secret("987-65-", "SSN"),
            6 => self.object(depth + 1),
            7 => self.element(depth + 1),
            _ => self.sentence(),
        }
    }

    fn json_value(&mut self, depth: usize) -> Text {
        match self.shape.usize(..if depth < 3 { 8 } else { 6 }) {
            0 => self.card("\"CARD\""),
            1 => plain(["12", "-0.50", "true", "null", "[]", "{}"][self.shape.usize(..6)]),
            2 => {
                let text = around("card:\n", self.card("CARD"), "");
                self.json_string(text)
            }
            6 => self.object(depth + 1),
            7 => [around("[", self.json_value(depth + 1), ","), around("", self.json_value(depth + 1), "]")]
                .concat(),
            _ => {
                let text = self.value(depth);
                self.json_string(text)
            }
        }
    }

    fn object(&mut self, depth: usize) -> Text {
        let (mut members, space) = (Vec::new(), ["", "", " "][self.shape.usize(..3)]);
        for name in ["a", "token", "card", "b"] {
            let (name, value) = match name {
                "token" | "card" if self.shape.usize(..4) > 0 => continue,
                "token" => {
                    let secret = self.secret("S3cr\"et ", "X");
                    (plain(name), self.json_string(secret))
                }
                "card" => (self.card("CARD"), self.json_value(depth)),
                _ => (plain(name), self.json_value(depth)),
            };
            members.push([self.json_string(name), around(&format!(":{space}"), value, "")].concat());
        }
        around("{", members.join(&(',', false)), "}")
    }

    fn element(&mut self, depth: usize) -> Text {
        let (attribute, text) = (self.value(depth), self.value(depth));
        let start = around("<e k=\"", self.xml_text(attribute), "\"><t>");
        let inner = around("</t><u><v>bob</v><v>", self.xml_content(depth), "</v></u></e>");
        [start, self.xml_text(text), inner].concat()
    }

    /// A sentence in CDATA, or else any value with references.
    fn xml_content(&mut self, depth: usize) -> Text {
        if self.shape.bool() {
            return around("<![CDATA[", self.sentence(), "]]>");
        }
        let text = self.value(depth + 1);
        self.xml_text(text)
    }

    fn windows_event(&mut self) -> Text {
        let named = around("<Data Name='a'>", self.xml_content(1), "</Data>");
        let data = [named, around("<Data>", self.xml_content(1), "</Data>")].concat();
        around("<Event><System><EventID>1</EventID></System><EventData>", data, "</EventData></Event>")
    }

    fn quoted(&mut self, specials: &str) -> Text {
        let text = self.value(2);
        around("\"", self.backslashed(text, specials), "\"")
    }

    fn finish(&mut self, text: Text) -> String {
        let secrets = text.split(|(_, is_secret)| !is_secret).filter(|secret| !secret.is_empty());
        self.spellings.extend(secrets.map(|secret| secret.iter().map(|(character, _)| character).collect()));
        text.into_iter().map(|(character, _)| character).chain(['\n']).collect()
    }

    /// A line that `auto` reads on its own.
    pub fn line(&mut self, id: usize) -> String {
        const SYSLOG: &str = "<14>Jan  4 12:00:00 host app: ";
        let text = match self.shape.usize(..15) {
            0..3 => around(&format!("{{\"id\":{id},\"o\":"), self.object(0), "}"),
            3 => self.object(0),
            4 => around(SYSLOG, self.object(1), ""),
            5 => {
                let pair = around(" password=", self.secret("S3cret", "X"), " z=1");
                [around(&format!("id={id} a="), self.quoted("\"\\"), ""), pair].concat()
            }
            6 => {
                let text = self.value(2);
                around(
                    &format!("{SYSLOG}CEF:0|V|P|1|1|n|1|id={id} a="),
                    self.backslashed(text, "=\\"),
                    " z=1",
                )
            }
            7 => {
                let text = self.sentence();
                around(&format!("LEEF:1.0|V|P|1|1|id={id}\ta="), self.backslashed(text, "="), "\tz=1")
            }
            8 => {
                let data =
                    around("<14>1 2026-01-04T12:00:00Z host app - - [i k=", self.quoted("\"\\]"), "] it ");
                [data, self.sentence()].concat()
            }
            9 => around(
                "10.0.0.1 - - [04/Jan/2026:12:00:00 +0000] \"GET / HTTP/1.1\" 200 1 \"-\" ",
                self.quoted("\"\\"),
                "",
            ),
            10 => self.element(1),
            11 => self.windows_event(),
            12 => around(SYSLOG, self.windows_event(), ""),
            13 => around("MSWinEventLog\t1\tSystem\t1\t\t7\tp\t\t\t\tpc\t\t\t", self.sentence(), "\t1"),
            _ => around("it was then that they ", self.sentence(), ""),
        };
        self.finish(text)
    }

    /// JSON with a comma too many.
    pub fn broken_line(&mut self, id: usize) -> String {
        let text = around("card ", self.card("CARD"), "");
        let text = around(&format!("{{\"id\":{id},\"a\":"), self.json_string(text), ",}");
        self.finish(text)
    }

    /// A row under [`CSV_HEADER`].
    pub fn row(&mut self, id: usize) -> String {
        let mut cells = vec![plain(&id.to_string()), self.card("CARD")];
        for _ in 0..2 {
            let text = self.value(2);
            cells.push(around(
                "\"",
                self.escape(text, |c, _, _| if c == '"' { "\"\"".into() } else { c.into() }),
                "\"",
            ));
        }
        self.finish(cells.join(&(',', false)))
    }
}
