//! `interval` and `cron`.

use std::str::FromStr;
use std::time::Duration;

use croner::Cron;

use super::Span;

#[derive(Clone, PartialEq)]
pub enum Schedule {
    /// From the end of one run to the start of the next. The first is at once.
    Interval(Duration),
    /// In the machine's time zone.
    Cron(Box<Cron>),
}

impl Schedule {
    pub(super) fn of(interval: Option<Span>, cron: Option<&str>) -> Result<Option<Self>, String> {
        let Some(pattern) = cron else {
            let interval = interval.map(|span| span.0).filter(|interval| *interval > Duration::from_secs(1));
            return Ok(interval.map(Schedule::Interval));
        };
        let fault = |error| {
            format!("`cron: {pattern}` is no schedule ({error}): write five fields, such as */5 * * * *")
        };
        let cron = Cron::from_str(pattern).map_err(fault)?;
        cron.find_next_occurrence(&jiff::ZonedDateTime::now(), false).map_err(fault)?;
        Ok(Some(Schedule::Cron(Box::new(cron))))
    }
}
