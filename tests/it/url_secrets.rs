//! A URL that is given where a path belongs.

use crate::harness::{Sandbox, eventually};

const URLS: [&str; 5] = [
    "https://TopSecret@127.0.0.1:1/logs",
    "https://127.0.0.1:1/logs#sig=TopSecret",
    "https://127.0.0.1:1/logs/a.json?sv=2020-08-04&se=2030-01-01T00:00:00Z&sig=TopSecret%2F1",
    "https://127.0.0.1:1/logs;TopSecret/TopSecret+2==",
    "https://me:TopSecret@127.0.0.1:1/logs",
];

#[test]
fn no_command_prints_its_secret_or_makes_a_folder_of_it() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", "{\"n\":1}\n");
    let commands = [
        "URL",
        "run URL",
        "run -c URL",
        "run in.json --schema URL",
        "run in.json --out URL",
        "run in.json --data-dir URL",
        "run --listen URL",
        "run --threads URL",
        "run --bogus=URL",
        "run -c lookup.yml",
        "run -c paths.yml",
        "run -c ca.yml --log-format json",
        "check -c lookup.yml",
        "check -c URL",
        "preview URL",
        "schema URL",
        "queue status --data-dir URL",
        "queue URL",
        "query T --data-dir URL",
        "local --data-dir URL",
        "import cribl URL",
        "generate man URL",
        "ingest local -db:d -table:T -source:in.json -mappingPath:URL",
        "ingest local -db:d -table:T -source:in.json --data-dir URL",
        "ingest local -db:d -table:T -limit:URL",
        "ingest local -db:d -table:T -source:in.json -trace:URL",
    ];
    for url in URLS {
        let lookup = format!("lookup: {{file: '{url}', field: a, column: a}}");
        sandbox.write("lookup.yml", format!("pipelines: [{{name: p, functions: [{{{lookup}}}]}}]"));
        sandbox.write("paths.yml", "sources: [{name: s, type: file, properties: {paths: ['${file:url}']}}]");
        sandbox.write("ca.yml", format!("queue: {{path: '{url}'}}"));
        sandbox.write("url", url);
        for command in commands {
            let args = Vec::from_iter(command.split(' ').map(|word| word.replace("URL", url)));
            let finished = sandbox.run(&Vec::from_iter(args.iter().map(String::as_str)));
            assert!(
                finished.code != Some(0) && !format!("{finished:?}").contains("TopSecret"),
                "{command}: {finished:?}"
            );
        }
        sandbox.run(&["run", url]).says("cannot read https://");
        sandbox.run(&["run", "-c", "lookup.yml"]).says("127.0.0.1:1/logs");
        let help = sandbox.start_with(&["run", "--help"], &[("ADXFLOW_CONFIG", url)]).finish().exits(0);
        assert!(!help.stdout.contains("TopSecret"));
        let running = sandbox.start(&["run", "--follow", url]);
        eventually("it follows", || running.output().contains("following https://"));
        assert!(!format!("{:?}", running.signal("TERM")).contains("TopSecret"));
    }
    assert!(!sandbox.path("https:").exists());
}
