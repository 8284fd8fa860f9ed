use std::time::Duration;

use secrecy::ExposeSecret;

use super::*;

fn load(yaml: &str, flags: &[(Scope, &str, &str)]) -> Result<Config, String> {
    let to_override = |(scope, key, value): &(Scope, &str, &str)| Override {
        name: format!("--{key}"),
        scope: *scope,
        key: key.to_string(),
        value: value.to_string(),
    };
    let overrides: Vec<Override> = flags.iter().map(to_override).collect();
    let variable = |name: &str| (name == "ROWS").then(|| "500".to_owned());
    Node::from_yaml(yaml, &|line| Place::Line("a.yml".into(), line))
        .and_then(|root| Config::from_tree(root, &overrides, &variable))
        .and_then(|config| config.check().map(|()| config))
        .map_err(|error| error.to_string())
}

const TARGET: &str = "targets:\n- name: adx\n  properties:\n    endpoint: local\n";

#[test]
fn flags_alone_describe_the_embedded_cluster() {
    let config = load("", &[(Scope::Target, "max_size", "32 MB"), (Scope::Root, "max_wait", "1.5")]).unwrap();
    let properties = &config.targets[0].properties;
    assert_eq!(
        (properties.kind.is_local(), properties.database(), properties.catch_all()),
        (true, Some("logs"), Some("events"))
    );
    assert_eq!(
        (properties.max_size, config.max_wait.0),
        (Some(Size(32_000_000)), Duration::from_millis(1500))
    );
}

#[test]
fn values_keep_their_spelling_and_variables_take_any_type() {
    let yaml = format!(
        "\u{feff}# é\n{TARGET}    tenant_id: 0070\n    client_id: 1e5\n    client_secret: 1.10\n    batch_size: ${{ROWS}}\n"
    );
    let config = load(&yaml.replace('\n', "\r\n"), &[]).unwrap();
    let properties = &config.targets[0].properties;
    let TargetKind::Cluster(cluster) = &properties.kind else { panic!("{properties:?}") };
    let keys = &cluster.credentials;
    assert_eq!((keys.tenant_id.as_deref(), keys.client_id.as_deref()), (Some("0070"), Some("1e5")));
    assert_eq!(keys.client_secret.as_ref().unwrap().expose_secret(), "1.10");
    assert_eq!(properties.batch_size.unwrap().get(), 500);
}

#[test]
fn a_flag_beats_the_file() {
    let flags =
        [(Scope::Target, "table", "b"), (Scope::RootYaml, "targets.0.properties.tables", "[{name: c}]")];
    let config = load(&format!("{TARGET}    table: a\n"), &flags).unwrap();
    let tables = config.targets[0].properties.all_tables();
    assert_eq!(tables.iter().map(|table| &table.table[..]).collect::<Vec<_>>(), ["c", "b"]);
}

#[test]
fn errors_name_the_place_and_the_fix() {
    let two_targets = format!("{TARGET}- {{name: b, properties: {{endpoint: local}}}}\n");
    for (yaml, flags, expected) in [
        (
            &format!("{TARGET}    tabel: a\n")[..],
            &[][..],
            "a.yml, line 5: unknown key `tabel`: the nearest known key is `table`",
        ),
        (
            "sources:\n- name: a\n  type: http\n  properties:\n    listn: 80\n",
            &[],
            "line 5: unknown key `listn`",
        ),
        ("sources:\n- {name: a, type: ftp}\n", &[], "line 2: `ftp` is not supported here: use one of file,"),
        ("sources:\n- {name: a, type: http, properties: {listen: '0.0.0.0:80'}}", &[], "set --listen-token"),
        (&format!("{TARGET}    token: ${{UNSET}}\n"), &[], "line 5: `${UNSET}` is unset or empty"),
        (&format!("{TARGET}    max_size: big\n"), &[], "line 5: `big` is not a size"),
        ("targets:\n- name: adx\n", &[], "target `adx`: name its endpoint"),
        ("", &[(Scope::Target, "token", "t")], "name its endpoint"),
        ("", &[(Scope::Root, "threads", "many")], "--threads: expected a whole number"),
        (&two_targets, &[(Scope::Target, "table", "t")], "use --set targets.0.properties.table="),
    ] {
        let error = load(yaml, flags).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_syntax_error_quotes_no_secret() {
    let error = load("client_secret: hunter2\n\tbroken: [", &[]).unwrap_err();
    assert!(error.starts_with("a.yml, line 1") && !error.contains("hunter2"), "{error}");
}
