name: sudo
detect:
  - {appname: 'sudo$'}

vendor: Linux
product: sudo
functions:
  - regex_extract:
      source_field: message
      regex: '^\s*(?<user>\S+) : (?:(?<reason>[^=;]+) ; )?(?:HOST=\S+ ; )?(?:TTY=(?<tty>\S+) ; )?PWD=(?<pwd>.*?) ; USER=(?<target_user>\S+) ; (?:.*? ; )??COMMAND=(?<command>.*)'
field_map: {user: ActorUsername, target_user: TargetUsername}
asim:
  - schema: Authentication
    filter: command
    fields:
      EventType: "'Elevate'"
      EventResult: "reason ? 'Failure' : 'Success'"
      EventResultDetails: "!reason ? undefined : reason.includes('password') ? 'Incorrect password' : 'Logon violates policy'"
      TargetHostname: host
