use super::*;

fn parse_command(text: &str) -> Command {
    match parse(text).unwrap().source {
        Source::Command(command, _) => command,
        Source::Table(table) => panic!("{text:?} was read as a query of {table:?}"),
    }
}

#[test]
fn a_query_may_have_quotes_comments_and_a_semicolon() {
    let statement = parse("// rows\n['a b'] |limit 5 // five\n| count;").unwrap();
    assert_eq!(statement.source, Source::Table("a b".into()));
    assert_eq!(statement.operators, [Operator::Take(5), Operator::Count]);
}

#[test]
fn our_own_create_command_reads_back() {
    let columns: Schema = "a:long,['b c']:dynamic".parse().unwrap();
    let command = parse_command(&columns.create_merge_command("my-table"));
    assert_eq!(
        command,
        Command::DefineTable { verb: TableVerb::CreateMerge, table: "my-table".into(), columns }
    );
}

#[test]
fn every_kind_of_string_literal_reads_alike() {
    for literal in
        [r#"'a\'"\\'"#, r#""a'\"\\""#, r#"@'a''"\'"#, r#"h@'a''"\'"#, r#"```a'"\```"#, r#""a'" '"\\'"#]
    {
        let command = parse_command(&format!(".create table T ingestion json mapping 'm' {literal}"));
        let Command::DefineMapping { name, text, .. } = command else { panic!("{command:?}") };
        assert_eq!((name.as_str(), text.as_str()), ("m", r#"a'"\"#), "{literal}");
    }
}

#[test]
fn each_sdk_can_ask_for_resources_in_its_own_way() {
    for text in
        [".get ingestion resources", ".show ingestion resources", ".get ingestion resources with (A='b')"]
    {
        assert_eq!(parse_command(text), Command::IngestionResources);
    }
}

#[test]
fn what_is_not_wholly_understood_is_not_supported() {
    for text in [
        "",
        "print 1",
        "T | where a == 'b'",
        "T | take -1",
        "T | count; U",
        ".drop table T ingestion json mapping 'm'",
        ".show tablesx",
        ".create table T ()",
        ".create table T (a:long) with (folder='f')",
        ".create table ['T (a:long)",
        ".show ingestion failures | where Table has 'T'",
    ] {
        assert!(matches!(parse(text), Err(RequestError::NotSupported(_))), "{text}");
    }
}

#[test]
fn bad_columns_are_named() {
    let Err(RequestError::BadRequest(reason)) = parse(".create table T (a:text)") else { panic!("accepted") };
    assert!(reason.contains("\"text\" is not a Kusto type"), "{reason}");
}
