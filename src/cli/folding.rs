//! Keeps a collector's log readable when the same thing goes wrong again and again.

use std::collections::HashMap;
use std::fmt::{Debug, Write};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const WINDOW: Duration = Duration::from_secs(60);
/// How many different lines one place in the code may write in a window.
const LINES_PER_SITE: usize = 50;

/// `None` while nothing is folded.
static SITES: Mutex<Option<HashMap<Identifier, Site>>> = Mutex::new(None);

struct Site {
    level: Level,
    /// Each line that was written, and how often it came again.
    repeats: HashMap<String, u64>,
    /// How many came past [`LINES_PER_SITE`], and the latest.
    others: (u64, String),
}

impl Site {
    /// Returns whether the line is to be written.
    fn admit(&mut self, line: String) -> bool {
        if let Some(repeats) = self.repeats.get_mut(&line) {
            *repeats += 1;
            return false;
        }
        if self.repeats.len() == LINES_PER_SITE {
            self.others = (self.others.0 + 1, line);
            return false;
        }
        self.repeats.insert(line, 0);
        true
    }

    fn write_counts(self) {
        let repeats = self.repeats.into_iter().map(|(line, count)| (count, line, "the same again"));
        let others = (self.others.0, self.others.1, "more of this kind, of which the last");
        for (folded, line, what) in repeats.chain([others]).filter(|(count, ..)| *count > 0) {
            match self.level {
                Level::ERROR => tracing::error!(folded, "{what}: {line}"),
                _ => tracing::warn!(folded, "{what}: {line}"),
            }
        }
    }
}

pub struct Folding;

impl<S: Subscriber> Layer<S> for Folding {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let about = event.metadata();
        // What a command says itself answers something that its user did.
        let is_answer = about.target().starts_with("adxflow::cli");
        if *about.level() > Level::WARN || is_answer || LevelFilter::current() >= Level::DEBUG {
            return true;
        }
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => _ = write!(line, "{value:?}"),
            name => _ = write!(line, " {name}={value:?}"),
        });
        let new = || Site { level: *about.level(), repeats: HashMap::new(), others: (0, String::new()) };
        sites().as_mut().is_none_or(|sites| sites.entry(about.callsite()).or_insert_with(new).admit(line))
    }
}

/// Writes the last counts when it is dropped.
pub struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        start_window();
    }
}

pub fn start() -> Guard {
    start_window();
    actix::spawn(async {
        loop {
            tokio::time::sleep(WINDOW).await;
            start_window();
        }
    });
    Guard
}

fn start_window() {
    let ended = sites().replace(HashMap::new());
    ended.into_iter().flat_map(HashMap::into_values).for_each(Site::write_counts);
}

fn sites() -> MutexGuard<'static, Option<HashMap<Identifier, Site>>> {
    SITES.lock().expect("a panic ends the process")
}
