//! `route.yml`: a worker group's gives the config's routes, and a pack's gives a pipeline.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::block::{Block, items, tidy};
use super::outputs::{DEFAULT, Outputs};
use super::pipelines::is_disabled;
use super::scope::Scope;
use super::{Notes, yaml};

/// Marks the copy of an event that a pack's route has taken.
const COPY: &str = "__copy_for";

#[derive(Default)]
pub struct Table {
    pub routes: Vec<Value>,
    /// Those that give a route's copy its own fields.
    pub pipelines: Vec<Value>,
    /// The names of those that have no target for what Cribl delivers.
    pub dropping: Vec<String>,
}

struct Route {
    name: String,
    description: Option<String>,
    filter: Option<String>,
    pipeline: Option<String>,
    is_final: bool,
    /// The fields of each copy that it takes. A final route takes the event itself, as if it were one with none.
    copies: Vec<Map<String, Value>>,
    output: String,
    /// Why it cannot be carried over.
    fault: Option<anyhow::Error>,
}

impl Table {
    pub fn add_file(
        &mut self,
        file: &Path,
        scope: &Scope,
        outputs: &Outputs,
        notes: &mut Notes,
    ) -> Result<()> {
        let note = &mut |note| notes.add(file, note);
        let mut routes = read(file, scope, note)?;
        // What no final route takes goes to Cribl's default output, and here it would go to every target.
        if !routes.iter().any(|route| route.filter.is_none() && route.is_final) {
            routes.push(Route::read(Block::default(), "unrouted".into(), scope));
        }
        routes.into_iter().for_each(|route| self.add(route, outputs, note));
        Ok(())
    }

    /// Routes in Cribl's form, for a source that passes its routes by.
    pub fn add_connections(
        &mut self,
        routes: Vec<Block>,
        scope: &Scope,
        outputs: &Outputs,
        notes: &mut Notes,
    ) {
        for route in routes {
            self.add(Route::read(route, String::new(), scope), outputs, &mut |note| notes.say(note));
        }
    }

    fn add(&mut self, route: Route, outputs: &Outputs, note: &mut dyn FnMut(String)) {
        let Route { name, description, filter, pipeline, is_final, copies, output, fault } = route;
        let drops_all = pipeline.as_deref() == Some("devnull");
        let mut converted = tidy(json!({
            "name": name,
            "description": description,
            "filter": filter,
            "pipelines": pipeline.map(|name| [name]),
            "final": (!is_final).then_some(false),
        }));
        if let Some(error) = fault {
            let gap = format!("finish route {name}");
            let why =
                format!("route `{name}` is NOT IMPORTED whole, and names the pipeline `{gap}`: {error:#}");
            self.routes.push(yaml::comment(&format!("{why}\nIn Cribl: {converted}")));
            note(why);
            converted = json!({"name": name, "pipelines": [gap], "final": is_final});
        }
        match outputs.targets_of(&output) {
            Ok(None) => {}
            Ok(Some(targets)) => converted["targets"] = targets.into(),
            Err(_) if drops_all => converted["targets"] = json!([]),
            Err(error) => {
                let why = format!("route `{name}` DROPS its events: {error}");
                self.routes.push(yaml::comment(&why));
                note(why);
                self.dropping.push(name.clone());
                converted["targets"] = json!([]);
            }
        }
        for (number, fields) in (1..).zip(copies) {
            let mut route = converted.clone();
            if !fields.is_empty() {
                let own = format!("fields of copy {} for route {name}", self.pipelines.len() + 1);
                self.pipelines.push(json!({"name": own, "functions": [{"eval": {"add": fields}}]}));
                route["pipelines"] =
                    [own.into()].iter().chain(items(&converted, "pipelines")).cloned().collect();
            }
            if number > 1 {
                route["name"] = format!("{name} {number}").into();
            }
            self.routes.push(route);
        }
    }
}

/// The pipeline `pack:NAME`, which chains the pipeline of the first route that takes an event.
pub fn pack_pipeline(name: &str, file: Option<&Path>, scope: &Scope, notes: &mut Notes) -> Option<Value> {
    let routes = file.map_or(Ok(Vec::new()), |file| read(file, scope, &mut |note| notes.add(file, note)));
    let mut steps = Vec::new();
    for (number, route) in
        routes.map_err(|error| notes.say(format!("{error:#}"))).ok()?.into_iter().enumerate()
    {
        if let Some(error) = route.fault {
            notes.say(format!("pack `{name}` is NOT IMPORTED, for its route `{}`: {error:#}", route.name));
            return None;
        }
        let mut filter = route.filter;
        if !route.is_final {
            let mark = Value::from(format!("{name} {number}")).to_string();
            let mut copies = route.copies;
            copies.iter_mut().for_each(|fields| _ = fields.insert(COPY.into(), mark.clone().into()));
            steps.push(tidy(json!({"clone": {"copies": copies}, "filter": filter})));
            filter = Some(format!("{COPY} === {mark}"));
        }
        let mut step = tidy(json!({"description": route.name, "filter": filter, "final": true}));
        match route.pipeline {
            Some(pipeline) => step["chain"] = json!({"pipeline": pipeline}),
            None => step["eval"] = json!({}),
        }
        steps.push(step);
    }
    Some(tidy(json!({"name": format!("pack:{name}"), "functions": steps})))
}

/// Those that are enabled.
fn read(file: &Path, scope: &Scope, note: &mut dyn FnMut(String)) -> Result<Vec<Route>> {
    let (mut table, in_file) = (Block::read(file)?, || file.display().to_string());
    let (groups, mut routes) = (table.take("groups").unwrap_or_default(), Vec::new());
    for (number, mut given) in (1..).zip(table.blocks("routes").with_context(in_file)?) {
        let is_off = is_disabled(&mut given, &groups);
        match Route::read(given, format!("{number}"), scope) {
            route if is_off => note(format!("route `{}` is disabled, and left out", route.name)),
            route => routes.push(route),
        }
    }
    table.skip(&["id", "comments"]);
    if let Err(error) = table.finish(&Value::Null) {
        note(error.to_string());
    }
    Ok(routes)
}

impl Route {
    fn read(given: Block, usual_name: String, scope: &Scope) -> Self {
        let mut route = Self {
            name: usual_name,
            description: None,
            filter: None,
            pipeline: None,
            is_final: true,
            copies: vec![Map::new()],
            output: DEFAULT.into(),
            fault: None,
        };
        route.fault = route.fill(given, scope).err();
        route
    }

    /// Fails if the filter does not compile, or a key that is left has an effect.
    fn fill(&mut self, mut given: Block, scope: &Scope) -> Result<()> {
        given.0.get_mut("filter").into_iter().for_each(|filter| scope.localize(filter));
        self.name = given.text("name")?.or(given.text("id")?).unwrap_or(self.name.clone());
        self.description = given.text("description")?;
        (self.filter, self.is_final) = (given.filter()?, given.flag("final")? != Some(false));
        self.output = given.text("output")?.unwrap_or(self.output.clone());
        self.pipeline = given.text("pipeline")?.and_then(|id| scope.pipeline(&id));
        if !given.is_on("enableOutputExpression")? {
            given.skip(&["outputExpression"]);
        }
        let copies = given.clones()?;
        if !self.is_final && !copies.is_empty() {
            self.copies = copies;
        }
        given.finish(&json!({"targetContext": "group"}))?;
        scope.try_functions(&[json!({"drop": {}, "filter": self.filter})])
    }
}
