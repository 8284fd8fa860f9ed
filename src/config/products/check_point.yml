name: check_point
detect:
  - {message: '(syslog)?\[\w+:"[^"]*"; \w+:"'}
  - {originsicname: ''}
  - {deviceVendor: 'Check Point$'}

vendor: Check Point
product: Firewall
replaces_message: true
functions:
  - parser: {type: kv, key_separator: ':', source_field: message}
    filter: "message.startsWith('[') && message.endsWith(']')"
    final: true
  - filter: "message.startsWith('[') || message.startsWith('syslog[')"
    regex_extract: {source_field: message, regex: '(?<_NAME_0>\w+):+"(?<_VALUE_0>(?:[^"\\]|\\.)*)"'}
  # What was cut short, or goes on in words, is kept whole too.
  - {filter: "message && !message.endsWith(']')", eval: {add: {message: message}}}
field_map: {s_port: SrcPortNumber, service: DstPortNumber, origin: DvcIpAddr, ifname: DvcInterface, inzone: SrcZone, outzone: DstZone,
  xlatesrc: SrcNatIpAddr, xlatesport: SrcNatPortNumber, xlatedst: DstNatIpAddr, xlatedport: DstNatPortNumber, loguid: EventOriginalUid,
  rule: NetworkRuleNumber, src_user_name: SrcUsername, protection_name: ThreatName, client_outbound_bytes: SrcBytes,
  client_inbound_bytes: DstBytes}
asim:
  - schema: Authentication
    filter: "/^(Log In|Log Out|Failed Log In)$/.test(action ?? act)"
    fields:
      EventType: "(action ?? act) == 'Log Out' ? 'Logoff' : 'Logon'"
      EventResult: "(action ?? act) == 'Failed Log In' || status == 'Failure' ? 'Failure' : 'Success'"
      TargetUsername: "user ?? src_user_name ?? administrator"
  - schema: NetworkSession
    filter: "src && dst && (action || act) && action != 'Key Install'"
    fields:
      SrcHostname: "shost.match(/^([^@.]+)@/)[1]"
      NetworkRuleName: "cs2Label == 'Rule Name' ? cs2 : undefined"
