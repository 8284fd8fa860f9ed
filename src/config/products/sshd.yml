name: sshd
detect:
  - {appname: 'sshd(-session|\(pam_unix\))?$'}

vendor: OpenBSD
product: OpenSSH
functions:
  - filter: "message.startsWith('Accepted') || message.startsWith('Failed') || message.startsWith('message repeated')"
    final: true
    # A client chooses its user's name, so the address is the last that the line has.
    regex_extract:
      source_field: message
      regex: '^(?:message repeated (?<repeat_count>\d+) times: \[ ?)?(?<result>Accepted|Failed) (?<method>\S+) for (?:invalid user |illegal user )?(?<user>.*) from (?<src_ip>\S+) port (?<src_port>\d+)'
  - regex_extract:
      source_field: message
      regex:
        - '^(?<result>Invalid|Illegal) user (?<user>.*) from (?<src_ip>\S+)(?: port (?<src_port>\d+))?$'
        - '^(?:Disconnect(?:ed from|ing)|Connection (?:closed|reset) by) (?:(?:authenticating |invalid |illegal )?user (?<user>.*) )?(?<src_ip>[\da-fA-F]*[.:][\da-fA-F.:]+)(?: port (?<src_port>\d+))?'
        - '^(?:Received disconnect|Connection|Did not receive identification string) from (?<src_ip>\d+\.\d+\.\d+\.\d+|[\da-fA-F]*:[\da-fA-F:]+)(?: port (?<src_port>\d+))?'
        - 'session (?<session>opened|closed) for user (?<user>[^\s(]+)'
field_map: {method: LogonMethod, result: EventOriginalType}
asim:
  - schema: Authentication
    filter: "result || session == 'closed'"
    fields:
      EventType: "result ? 'Logon' : 'Logoff'"
      EventSubType: "'RemoteInteractive'"
      EventResult: "result == 'Accepted' || !result ? 'Success' : 'Failure'"
      EventResultDetails: >-
        result == 'Accepted' || !result ? undefined
        : result != 'Failed' || message.includes(' for invalid user ') ? 'No such user'
        : method == 'publickey' ? 'Incorrect key' : method == 'password' ? 'Incorrect password' : 'Other'
      LogonProtocol: "'SSH'"
      TargetHostname: host
