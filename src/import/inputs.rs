//! `inputs.yml`: each source of a type that adxflow has, with a pipeline for the fields that Cribl gives its events.

use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::assignments::assignments;
use super::block::{Block, items, tidy};
use super::breakers::{self, Breaking};
use super::files::Files;
use super::outputs::variable;
use super::scope::Scope;
use super::{Notes, layers, trial, yaml};

/// What has become of one of Cribl's sources.
#[derive(Default)]
pub struct Input {
    pub sources: Vec<Value>,
    pub pipelines: Vec<Value>,
    /// The routes that stand for its QuickConnect, in Cribl's form.
    pub connections: Vec<Block>,
}

/// `readers` is all the text that may read `__inputId`.
pub fn convert(files: &Files, scope: &Scope, readers: &str, notes: &mut Notes) -> Vec<Input> {
    let mut read = |files, list| {
        layers::merge(files, list).map_err(|error| notes.say(format!("{error:#}"))).unwrap_or_default()
    };
    let (given, rulesets) = (read(&files.inputs, Some("inputs")), read(&files.breakers, None));
    let rulesets: Value =
        rulesets.into_iter().map(|(name, (_, keys))| (name, Value::Object(keys.0))).collect();
    let mut inputs = Vec::new();
    for (id, (file, keys)) in given {
        let mut keys = Value::Object(keys.0);
        scope.localize(&mut keys);
        let mut reader = Reader {
            id: &id,
            keys: Block::of(keys).unwrap_or_default(),
            remarks: Vec::new(),
            gaps: Vec::new(),
        };
        if reader.keys.is_on("disabled").unwrap_or_default() {
            continue;
        }
        match reader.convert(scope, &rulesets, readers) {
            Ok(input) => inputs.push(input),
            Err(error) => reader.remarks = vec![format!("not imported: {error:#}")],
        }
        reader.remarks.iter().for_each(|remark| notes.add(file, format!("source `{id}`: {remark}")));
    }
    inputs
}

struct Reader<'a> {
    id: &'a str,
    keys: Block,
    remarks: Vec<String>,
    /// What must be mended before it runs.
    gaps: Vec<String>,
}

/// One source here: the end of its name, its type, its parser and its properties.
type Kind = (&'static str, &'static str, &'static str, Value);

impl Reader<'_> {
    fn convert(&mut self, scope: &Scope, rulesets: &Value, readers: &str) -> Result<Input> {
        let (id, kind) = (self.id, self.keys.text("type")?.unwrap_or_else(|| self.id.to_owned()));
        let tells_protocols =
            readers.contains(&format!("{id}:udp")) || readers.contains(&format!("{id}:tcp"));
        let kinds = self.kinds(&kind, tells_protocols)?;
        let breaking = self.breaking(rulesets);
        let mut steps = assignments(&mut self.keys, "metadata")?;
        steps.splice(..0, breaking.steps);
        if let Err(error) = scope.try_functions(&steps) {
            self.gaps.push(format!("the fields that it adds cannot be carried over: {error:#}"));
            steps.clear();
        }
        let own_pipeline = self.keys.text("pipeline")?.and_then(|name| scope.pipeline(&name));
        let (mut input, mut names) = (Input::default(), Vec::new());
        for (ending, type_here, parser, properties) in kinds {
            let name = if ending.is_empty() { id.to_owned() } else { format!("{id}-{ending}") };
            // Newer versions of Cribl add syslog's protocol.
            let protocol = properties["protocol"].as_str().unwrap_or("tcp");
            let has_protocol = kind == "syslog" && readers.contains(&format!("syslog:{id}:"));
            let input_id =
                if has_protocol { format!("syslog:{id}:{protocol}") } else { format!("{kind}:{id}") };
            let sets_id = readers
                .contains("__inputId")
                .then(|| json!({"eval": {"add": {"__inputId": Value::from(input_id).to_string()}}}));
            let functions = Vec::from_iter(sets_id.into_iter().chain(steps.clone()));
            let first = (!functions.is_empty()).then(|| format!("source:{name}"));
            input.pipelines.extend(first.iter().map(|first| json!({"name": first, "functions": functions})));
            let takes_lines = matches!(type_here, "file" | "tcp" | "http");
            let mut source = tidy(json!({
                "name": name,
                "type": type_here,
                "parser": breaking.parser.unwrap_or(parser),
                "timezone": breakers::zone(self.keys.0.get("timestampTimezone").and_then(Value::as_str).map(Into::into)),
                "multiline": breaking.start.as_ref().filter(|_| takes_lines).map(|start| json!({"start": start})),
                "properties": tidy(properties),
            }));
            trial::load(json!({"sources": [source]}))?;
            let gap = (!self.gaps.is_empty()).then(|| format!("finish source {id}"));
            source["pipelines"] = first.into_iter().chain(own_pipeline.clone()).chain(gap).collect();
            input.sources.extend(self.gaps.iter().map(|gap| yaml::comment(gap)).chain([tidy(source)]));
            names.push(format!("__source === {}", Value::from(name)));
        }
        self.remarks.extend(self.gaps.iter().map(|gap| format!("NOT IMPORTED whole: {gap}")));
        if self.keys.flag("sendToRoutes")? == Some(false) {
            input.connections = self.connections(&names.join(" || "))?;
        }
        Ok(input)
    }

    fn kinds(&mut self, kind: &str, tells_protocols: bool) -> Result<Vec<Kind>> {
        let has = |key: &str| {
            self.keys.0.get(key).is_some_and(|value| value.as_str().is_some_and(|own| !own.is_empty()))
        };
        let (type_here, parser) = match kind {
            "syslog" => return self.syslog(tells_protocols),
            "file" => return Ok(vec![("", "file", "none", self.files()?)]),
            "kafka" | "confluent_cloud" | "eventhub" => {
                return Ok(vec![("", "kafka", "none", self.kafka(kind == "eventhub")?)]);
            }
            "tcp" => ("tcp", "none"),
            "splunk_hec" => ("splunk_hec", "none"),
            "http_raw" => ("http", "none"),
            "elastic" => ("elasticsearch", "json"),
            "open_telemetry" => ("otlp", "auto"),
            "http" if has("splunkHecAPI") && self.id.contains("hec") => ("splunk_hec", "none"),
            "http" if has("elasticAPI") && self.id.contains("elastic") => ("elasticsearch", "json"),
            "http" => ("http", "json"),
            _ => bail!("its type is `{kind}`"),
        };
        if kind == "http" {
            self.remarks
                .push(format!("it now serves one protocol, `{type_here}`, at that one's usual paths"));
        }
        let mut properties = self.listener("port")?.context("`port` is missing")?;
        if type_here != "tcp" {
            self.add_token(&mut properties);
        }
        Ok(vec![("", type_here, parser, properties)])
    }

    /// `None` if that port is off.
    fn listener(&mut self, port_key: &str) -> Result<Option<Value>> {
        let Some(port) = self.keys.text(port_key)? else { return Ok(None) };
        let host = self
            .keys
            .0
            .get("host")
            .and_then(Value::as_str)
            .unwrap_or("0.0.0.0")
            .replace("localhost", "127.0.0.1");
        let address = std::net::SocketAddr::new(
            host.parse::<IpAddr>().context("`host`")?,
            port.parse().with_context(|| format!("`{port_key}`"))?,
        );
        for key in ["ipWhitelistRegex", "ipAllowlistRegex"] {
            self.gaps.extend(
                self.keys
                    .unusual(key, "/.*/")?
                    .map(|own| format!("write `allowed_networks` in place of {own}")),
            );
        }
        self.gaps.extend(
            self.keys
                .unusual("ipDenylistRegex", "/^$/")?
                .map(|own| format!("write `allowed_networks` that leave out {own}")),
        );
        let mut properties = json!({"listen": address.to_string()});
        let mut tls = Block::of(self.keys.0.get("tls").cloned().unwrap_or_default())?;
        if tls.flag("disabled")? == Some(false) && port_key != "udpPort" {
            let asks_for_certificates = tls.is_on("requestCert")?;
            let mut file =
                |key| Ok::<_, anyhow::Error>(tls.required(key)?.replace("$CRIBL_HOME", "${CRIBL_HOME}"));
            properties["tls"] = tidy(json!({
                "cert": file("certPath")?,
                "key": file("privKeyPath")?,
                "client_ca": asks_for_certificates.then(|| file("caPath")).transpose()?,
            }));
        }
        Ok(Some(properties))
    }

    fn add_token(&mut self, properties: &mut Value) {
        let has_secret = [
            "authToken",
            "authTokens",
            "authTokensExt",
            "token",
            "textSecret",
            "password",
            "credentialsSecret",
        ]
        .map(|key| self.keys.take(key).is_some());
        if has_secret.contains(&true)
            || self.keys.unusual("authType", "none").ok().flatten().is_some_and(|own| own != "manual")
        {
            properties["token"] = self.secret("TOKEN", "the token that its senders show");
        } else if properties["tls"].get("client_ca").is_none() {
            properties["auth"] = "none".into();
        }
    }

    fn secret(&mut self, ending: &str, holds: &str) -> Value {
        let name = format!("{}_{ending}", variable("SOURCE", self.id));
        self.remarks.push(format!("set the variable {name} to {holds}"));
        format!("${{{name}}}").into()
    }

    fn syslog(&mut self, tells_protocols: bool) -> Result<Vec<Kind>> {
        let on = |protocol: &'static str, mut properties: Value| {
            properties["protocol"] = protocol.into();
            (protocol, "syslog", "syslog", properties)
        };
        Ok(match (self.listener("udpPort")?, self.listener("tcpPort")?) {
            (Some(udp), Some(tcp)) if udp == tcp && !tells_protocols => vec![("", "syslog", "syslog", tcp)],
            (Some(udp), Some(tcp)) => vec![on("udp", udp), on("tcp", tcp)],
            (Some(udp), None) => vec![("", "syslog", "syslog", on("udp", udp).3)],
            (None, tcp) => vec![("", "syslog", "syslog", on("tcp", tcp.context("it has no port")?).3)],
        })
    }

    /// Cribl's patterns are for the whole path, and their `*` takes in slashes.
    fn files(&mut self) -> Result<Value> {
        ensure!(
            self.keys.text("mode")?.as_deref() != Some("auto"),
            "it finds the files that processes have open: name their `paths`"
        );
        let (folder, mut patterns) = (
            self.keys.required("path")?.replace("$CRIBL_HOME", "${CRIBL_HOME}"),
            self.keys.texts("filenames")?,
        );
        patterns.extend(patterns.is_empty().then(|| "*".into()));
        let levels = if self.keys.text("depth")?.as_deref() == Some("0") { "" } else { "/**" };
        let glob = |pattern: &str| match pattern.starts_with('/') {
            true => pattern.to_owned(),
            false => format!("{}{levels}/{}", folder.trim_end_matches('/'), pattern.trim_start_matches("*/")),
        };
        Ok(json!({
            "paths": Vec::from_iter(patterns.iter().filter(|own| !own.starts_with('!')).map(|own| glob(own))),
            "exclude": Vec::from_iter(patterns.iter().filter_map(|own| own.strip_prefix('!')).map(glob)),
            "start_from": self.keys.is_on("tailOnly")?.then_some("end"),
            "follow": true,
        }))
    }

    fn kafka(&mut self, is_event_hubs: bool) -> Result<Value> {
        let (mut sasl, mut tls) = (self.keys.block("sasl")?, self.keys.block("tls")?);
        let mut properties = json!({
            "brokers": self.keys.texts("brokers")?,
            "topics": self.keys.texts("topics")?,
            "group": self.keys.text("groupId")?.unwrap_or_else(|| "Cribl".into()),
            "start_from": (self.keys.flag("fromBeginning")? == Some(false)).then_some("latest"),
            "tls": tidy(json!({
                "status": tls.flag("disabled")?.map_or(is_event_hubs, |is_off| !is_off),
                "ca_file": tls.text("caPath")?,
                "cert": tls.text("certPath")?,
                "key": tls.text("privKeyPath")?,
            })),
        });
        ensure!(
            self.keys.block("kafkaSchemaRegistry")?.flag("disabled")? != Some(false),
            "it decodes with a schema registry"
        );
        let mechanism = sasl.text("mechanism")?.unwrap_or_else(|| "plain".into());
        match sasl.flag("disabled")?.map_or(is_event_hubs, |is_off| !is_off) {
            false => {}
            true if mechanism == "oauthbearer" && is_event_hubs => {
                let secret = self.secret("CLIENT_SECRET", "the client secret");
                properties["entra"] = json!({"tenant_id": sasl.required("tenantId")?, "client_id": sasl.required("clientId")?, "client_secret": secret});
            }
            true => {
                let username = match sasl.text("username")? {
                    Some(name) => name.into(),
                    None if is_event_hubs => "$ConnectionString".into(),
                    None => self.secret("USERNAME", "the name to sign in with"),
                };
                let password = self
                    .secret("PASSWORD", if is_event_hubs { "the connection string" } else { "the password" });
                properties["sasl"] =
                    json!({"mechanism": mechanism, "username": username, "password": password});
            }
        }
        Ok(properties)
    }

    fn breaking(&mut self, rulesets: &Value) -> Breaking {
        let mut of_rulesets = || {
            let mut rules = Vec::new();
            for name in self.keys.texts("breakerRulesets")? {
                let ruleset = rulesets
                    .get(&name)
                    .with_context(|| format!("no breakers.yml has its ruleset `{name}`"))?;
                rules.extend(items(ruleset, "rules").iter().cloned().flat_map(Block::of));
            }
            breakers::of_rules(rules, &mut self.remarks)
        };
        of_rulesets().map_err(|error| self.gaps.push(format!("{error:#}"))).unwrap_or_default()
    }

    fn connections(&mut self, filter: &str) -> Result<Vec<Block>> {
        let mut routes = self.keys.blocks("connections")?;
        if routes.is_empty() {
            routes.push(Block::of(json!({"output": "devnull"}))?);
        }
        let count = routes.len();
        for (number, route) in (1..).zip(&mut routes) {
            let keys =
                json!({"name": format!("{} {number}", self.id), "filter": filter, "final": number == count});
            route.0.extend(Block::of(keys)?.0);
        }
        Ok(routes)
    }
}
