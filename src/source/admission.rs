//! What a source does when there is no room: wait, refuse or drop.

use std::time::Duration;

use super::Intake;
use crate::event::Event;
use crate::flow::{Ack, Chunk, Coverage, Input, Pressure};
use crate::panics::contain;
use crate::parse::{Reader, Records};
use crate::plan::Plan;
use crate::rows::Worker;

/// With `backpressure: drop`, an engine that takes nothing for this long is busy.
const BUSY_AFTER: Duration = Duration::from_millis(250);

impl Intake {
    /// What holds back a table that the chunk has rows for. While any table is held back this parses the chunk, so it
    /// must not run on an arbiter. It changes no function's state, since the chunk may yet be refused.
    pub fn table_pressure(&self, chunk: &mut Chunk) -> Option<Pressure> {
        let full = self.gate.full_tables();
        if full.is_empty() {
            return None;
        }
        let mut plan = Plan::clone(&self.plan.borrow());
        let (mut pressure, targets) = (None, plan.targets.clone());
        _ = Worker::default().process_alone(&mut plan, chunk, None, |output| {
            let gets_sums = |name| output.sums.partials.iter().any(|own| own.series.targets.contains(name));
            let later =
                targets.iter().filter(|target| gets_sums(&target.id.name)).map(|target| &target.pending);
            let mut tables = output.batches.iter().map(|(table, _)| table).chain(later);
            pressure = tables.find_map(|table| full.pressure_on(table));
            anyhow::ensure!(pressure.is_none(), "the rest makes no difference");
            Ok(())
        });
        pressure
    }

    /// Waits until the chunk is for no full table. Like the test for that, it must not run on the engine's arbiter.
    pub async fn room_in_tables(&self, chunk: &mut Chunk) {
        while let full = self.gate.full_tables()
            && self.table_pressure(chunk).is_some()
        {
            self.gate.full_tables_differ(&full).await;
        }
    }

    /// Takes the chunk if there is room at once, or else drops it and returns how many records it had.
    pub async fn offer(
        &self,
        chunk: Chunk,
        ack: Option<Ack>,
        table_pressure: Option<Pressure>,
    ) -> Result<(), u64> {
        let pressure = self.gate.pressure().or(table_pressure);
        let room = match pressure {
            Some(pressure) => Err(pressure),
            None => tokio::time::timeout(BUSY_AFTER, self.room_for(&chunk)).await.or(Err(Pressure::Busy)),
        };
        match room {
            Ok(permit) => {
                self.parser.send_with(Input::Chunk { chunk, ack, coverage: Coverage::default() }, permit);
                Ok(())
            }
            Err(pressure) => Err(self.count_dropped(&chunk, pressure)),
        }
    }

    fn count_dropped(&self, chunk: &Chunk, pressure: Pressure) -> u64 {
        let (mut reader, mut event) = (Reader::default(), Event::default());
        let records_in = |part: usize| {
            if chunk.parts[part].is_oversized || chunk.parts[part].is_binary {
                return 1;
            }
            let mut records = Records::new(chunk, part);
            let count = || std::iter::from_fn(|| records.read(&mut reader, &mut event)).count() as u64;
            contain(count).unwrap_or(1)
        };
        let records: u64 = (0..chunk.parts.len()).map(records_in).sum();
        let mut totals = self.metrics.totals();
        let source = totals.source(&chunk.rules.name);
        source.dropped += records;
        source.bytes += chunk.text.len() as u64;
        let before = totals.dropped;
        totals.dropped += records;
        // At each power of ten, so that a long overload does not flood the log.
        if before.checked_ilog10() != totals.dropped.checked_ilog10() {
            tracing::warn!(
                "{pressure}, and `backpressure` is `drop`: {} events dropped so far",
                totals.dropped
            );
        }
        records
    }
}
