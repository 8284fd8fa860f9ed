//! What the routes mean for the targets that they name, and for the sources.

use std::collections::HashSet;

use super::{Action, AsimSchema, Config, Error, Route, Source, TableConfig};

impl Config {
    /// Makes each table that a route names one of its targets' own, and leaves out the targets that are off.
    pub(super) fn settle_routes(&mut self) -> Result<(), Error> {
        let tables: Vec<_> =
            self.routes.iter().map(|route| self.tables_of(route)).collect::<Result<_, _>>()?;
        for (route, tables) in self.routes.iter_mut().zip(tables) {
            route.tables = tables;
            let find = |name: &String| self.targets.iter().find(|target| target.name == *name);
            if let Some(name) = route.targets.iter().flatten().find(|name| find(name).is_none()) {
                return Err(Error::new(format!("a route names the target `{name}`, and there is none")));
            }
            route
                .targets
                .iter_mut()
                .for_each(|names| names.retain(|name| find(name).is_some_and(|target| target.status)));
            let is_named = |name: &String| route.targets.as_ref().is_none_or(|names| names.contains(name));
            for target in self.targets.iter_mut().filter(|target| is_named(&target.name)) {
                let properties = &mut target.properties;
                for table in route.table.iter().chain(&route.tables) {
                    if properties.all_tables().iter().all(|known| known.table != *table) {
                        let is_made_here = route.table.is_none() && properties.may_create_tables();
                        let schema =
                            AsimSchema::of_table(table).filter(|_| is_made_here).map(|_| table.clone());
                        properties.tables.push(TableConfig {
                            table: table.clone(),
                            schema,
                            ..Default::default()
                        });
                    }
                }
            }
        }
        Ok(())
    }

    /// The named parsers of the pipelines that a source's events may meet.
    pub fn libraries_for<'a>(&'a self, source: &'a Source) -> Vec<&'a str> {
        let of_routes = self.routes.iter().flat_map(|route| &route.pipelines);
        let of_targets = self.targets.iter().flat_map(|target| &target.pipelines);
        let mut due = Vec::from_iter(source.pipelines.iter().chain(of_routes).chain(of_targets));
        let (mut seen, mut libraries) = (HashSet::new(), Vec::new());
        while let Some(name) = due.pop() {
            let pipeline = self.pipelines.iter().find(|own| own.name == *name).filter(|_| seen.insert(name));
            for function in pipeline.into_iter().flat_map(|own| &own.functions).filter(|own| !own.disabled) {
                libraries.extend(function.library());
                if let Action::Chain { pipeline } = &function.action {
                    due.push(pipeline);
                }
            }
        }
        libraries
    }

    /// Its `tables`, with `asim` and `products` spelt out.
    fn tables_of(&self, route: &Route) -> Result<Vec<String>, Error> {
        if route.table.is_some() && !route.tables.is_empty() {
            return Err(Error::new("a route has both `table` and `tables`: remove one, or make two routes"));
        }
        let mut tables = Vec::new();
        for name in &route.tables {
            let asim = AsimSchema::ALL.into_iter().map(|schema| ("asim", schema.table()));
            let all =
                || asim.clone().chain(self.all_products().map(|product| ("products", &product.name[..])));
            let before = tables.len();
            tables.extend(
                all().filter(|(kind, own)| kind == name || own == name).map(|(_, own)| own.to_owned()),
            );
            if tables.len() == before && name != "products" {
                let known = Vec::from_iter(all().map(|(_, own)| own)).join(", ");
                return Err(Error::new(format!(
                    "a route's `tables` has `{name}`: use asim, products, {known}"
                )));
            }
        }
        Ok(tables)
    }
}
