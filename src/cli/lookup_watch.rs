//! Notices when a lookup file or a database of the running config has changed.

use std::time::Duration;

use crate::engine::Engine;
use crate::pipeline::expr::FileVersion;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct LookupWatch {
    /// What was last reported. If it could not be loaded, it is not tried again.
    reported: Vec<Option<FileVersion>>,
}

impl LookupWatch {
    /// Returns once they have also stayed the same for a moment, so that none is read half-written.
    pub async fn changed(&mut self, engine: &Engine) {
        let (program, mut before) = (engine.intake().plan.borrow().program.clone(), Vec::new());
        if program.files.is_empty() {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(INTERVAL).await;
            let paths = Vec::from_iter(program.files.iter().map(|(path, _)| path.clone()));
            // A share that hangs must not stop the actors.
            let look = move || Vec::from_iter(paths.iter().map(|path| FileVersion::of(path).ok()));
            let now = tokio::task::spawn_blocking(look).await.unwrap_or_default();
            let is_loaded =
                now.iter().zip(&program.files).all(|(now, (_, loaded))| now.as_ref() == Some(loaded));
            if !is_loaded && now == before && now != self.reported {
                return self.reported = now;
            }
            before = now;
        }
    }
}
