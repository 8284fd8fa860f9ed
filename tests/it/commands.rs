//! The commands that help with the others: `--help`, `generate` and `schema`.

use serde_json::json;

use crate::harness::Sandbox;

#[test]
fn every_command_has_an_example_a_man_page_and_completions() {
    let sandbox = Sandbox::new();
    sandbox.run(&["generate", "man", "man1"]).exits(0);
    let completions = sandbox.run(&["generate", "completions", "bash"]).exits(0).stdout;
    let mut commands = vec!["adxflow".to_owned()];
    while let Some(command) = commands.pop() {
        let words: Vec<&str> = command.split(' ').collect();
        let help = sandbox.run(&[&words[1..], &["--help"]].concat()).exits(0).stdout;
        assert!(
            help.contains(&format!("\n  {command} ")) || help.contains(&format!("\n  {command}\n")),
            "no example:\n{help}"
        );
        assert!(sandbox.path(&format!("man1/{}.1", words.join("-"))).is_file(), "{command}");
        assert!(completions.contains(words[words.len() - 1]), "{command}");
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        commands.extend(names.map(|name| format!("{command} {name}")));
    }
    assert!(sandbox.path("man1/adxflow-queue-dead.1").is_file());
}

#[test]
fn the_config_reference_is_what_the_types_say() {
    let reference = Sandbox::new().run(&["generate", "config-reference"]).exits(0).stdout;
    let unexplained: Vec<&str> = reference.lines().filter(|row| row.ends_with("|  |")).collect();
    assert!(unexplained.is_empty(), "give these fields in src/config a doc comment: {unexplained:#?}");
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/config-reference.md")).unwrap();
    assert!(
        reference == page,
        "the page is stale: run `{} generate config-reference > docs/config-reference.md`",
        env!("CARGO_BIN_EXE_adxflow")
    );
}

#[test]
fn a_starter_config_delivers_the_sample_that_it_was_made_from() {
    for (name, sample, flags, columns) in [
        ("it's #1.csv", "id,size in kB\n007,2.5\n", &[][..], "id:string,size_in_kB:real"),
        ("pairs.log", "user=ann tries=3\n", &["--parser", "kv"], "user:string,tries:long"),
        (
            "a.json",
            "{\"ok\":true,\"at\":\"2026-01-01 01:00:00\"}",
            &["--timezone", "Europe/Paris"],
            "ok:bool,at:datetime",
        ),
        ("text.log", "only words\n", &[], "Message:string"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(name, sample);
        let schema = sandbox.run(&[&["schema", name, "--starter", "--table", "T"], flags].concat());
        sandbox.write("adxflow.yml", schema.exits(0).says(columns).stdout);
        sandbox.run(&["run", "-c", "adxflow.yml"]).exits(0).says("logs.T: 1 row");
    }
}

#[test]
fn a_type_holds_even_the_last_value_of_the_sample() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", format!("id,size\n{}007,1.5\n", "1234567,89\n".repeat(60_000)));
    sandbox.run(&["schema", "a.csv"]).exits(0).says("(['Timestamp']:datetime, ['id']:string, ['size']:real)");
}

#[test]
fn schema_sees_the_fields_that_a_pipeline_leaves() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", "n=1 secret=x\n");
    let pipeline =
        json!({"name": "p", "functions": [{"eval": {"add": {"big": "n > 0"}, "remove": ["secret"]}}]});
    sandbox.write("a.yml", json!({"pipelines": [pipeline]}).to_string());
    sandbox
        .run(&["schema", "a.log", "-c", "a.yml", "--pipeline", "p"])
        .exits(0)
        .says("(['Timestamp']:datetime, ['n']:long, ['big']:bool)");
}
