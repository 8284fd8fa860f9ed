//! What the routes mean for the targets that they name.

use super::{Config, Error, TableConfig};

impl Config {
    /// Makes each table that a route names one of its targets' own, and leaves out the targets that are off.
    pub(super) fn settle_routes(&mut self) -> Result<(), Error> {
        for route in &mut self.routes {
            let find = |name: &String| self.targets.iter().find(|target| target.name == *name);
            if let Some(name) = route.targets.iter().flatten().find(|name| find(name).is_none()) {
                return Err(Error::new(format!("a route names the target `{name}`, and there is none")));
            }
            route
                .targets
                .iter_mut()
                .for_each(|names| names.retain(|name| find(name).is_some_and(|target| target.status)));
            let Some(table) = &route.table else { continue };
            for target in &mut self.targets {
                let is_named = route.targets.as_ref().is_none_or(|names| names.contains(&target.name));
                if is_named && target.properties.all_tables().iter().all(|known| known.table != *table) {
                    target
                        .properties
                        .tables
                        .push(TableConfig { table: table.clone(), ..TableConfig::default() });
                }
            }
        }
        Ok(())
    }
}
