name: cisco_asa
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d :.]{8,18}[A-Z]*:? (\S+ : )?)?:? ?%(ASA|FTD|NGIPS|FWSM|PIX)-'}

vendor: Cisco
product: ASA
functions:
  - regex_extract: {source_field: message, regex: '%[A-Z]+-(?:[a-z]+-)?(?<level>\d)-(?<logid>\d+)'}
  # The outside comes first, so of an outbound connection it is the destination.
  - filter: "logid == 302013 || logid == 302015"
    final: true
    regex_extract:
      source_field: message
      regex: '(?<vendor_action>Built) (?:(?<direction>outbound) (?<proto>\w+) connection (?<session_id>\d+) for (?<dst_zone>[^: ]+):(?<dst_ip>[^/]+)/(?<dst_port>\d+) \((?<dst_nat_ip>[^/]+)/(?<dst_nat_port>\d+)\).*? to (?<src_zone>[^: ]+):(?<src_ip>[^/]+)/(?<src_port>\d+) \((?<src_nat_ip>[^/]+)/(?<src_nat_port>\d+)|(?<direction>inbound) (?<proto>\w+) connection (?<session_id>\d+) for (?<src_zone>[^: ]+):(?<src_ip>[^/]+)/(?<src_port>\d+) \((?<src_nat_ip>[^/]+)/(?<src_nat_port>\d+)\).*? to (?<dst_zone>[^: ]+):(?<dst_ip>[^/]+)/(?<dst_port>\d+) \((?<dst_nat_ip>[^/]+)/(?<dst_nat_port>\d+))'
  - filter: "logid == 106023"
    final: true
    regex_extract:
      source_field: message
      regex: '(?<vendor_action>Deny) (?:protocol )?(?<proto>\S+) src (?<src_zone>[^: ]+):(?<src_ip>[^/ (]+)(?:/(?<src_port>\d+))?.*? dst (?<dst_zone>[^: ]+):(?<dst_ip>[^/ (]+)(?:/(?<dst_port>\d+))?.*? by access-group "?(?<rule_name>[^" ]+)'
  # A teardown does not say who began, but a port under 1000 beside a higher one is the server's.
  - filter: "logid == 302014 || logid == 302016"
    final: true
    regex_extract:
      source_field: message
      regex: '(?<vendor_action>Teardown) (?<proto>\w+) connection (?<session_id>\d+) for (?:(?<dst_zone>[^: ]+):(?<dst_ip>[^/]+)/(?<dst_port>\d{1,3})\b.*? to (?<src_zone>[^: ]+):(?<src_ip>[^/]+)/(?<src_port>\d{4,5})|(?<src_zone>[^: ]+):(?<src_ip>[^/]+)/(?<src_port>\d+).*? to (?<dst_zone>[^: ]+):(?<dst_ip>[^/]+)/(?<dst_port>\d+)).*? duration (?<duration>[\d:]+) bytes (?<bytes>\d+)(?: (?<reason>[^(]*[^( ]))?'
  - filter: "logid == 302020 || logid == 302021"
    final: true
    regex_extract:
      source_field: message
      regex:
        - '(?<vendor_action>Built) (?<direction>outbound) (?<proto>ICMP) connection for faddr (?<dst_ip>[^/]+)/.*? gaddr (?<src_nat_ip>[^/]+)/\d+ laddr (?<src_ip>[^/]+)'
        - '(?<vendor_action>Built|Teardown) (?:(?<direction>inbound) )?(?<proto>ICMP) connection for faddr (?<src_ip>[^/]+)/.*? gaddr (?<dst_nat_ip>[^/]+)/\d+ laddr (?<dst_ip>[^/]+)'
        - ' type (?<icmp_type>\d+) code (?<icmp_code>\d+)'
  - filter: "logid >= 305009 && logid <= 305012"
    final: true
    regex_extract:
      source_field: message
      regex: '(?<vendor_action>Built|Teardown) (?<nat_type>dynamic|static) (?:(?<proto>\w+) )?translation from (?<src_zone>[^: ]+):(?<src_ip>[^/ (]+)(?:/(?<src_port>\d+))?.*? to (?<dst_zone>[^: ]+):(?<src_nat_ip>[^/ ]+)(?:/(?<src_nat_port>\d+))?(?: duration (?<duration>[\d:]+))?'
  - filter: "logid == 106100 || logid == 106102 || logid == 106103"
    final: true
    regex_extract:
      source_field: message
      regex: 'access-list (?<rule_name>\S+) (?<vendor_action>\S+) (?<proto>\S+) (?:for user ''?(?<user>[^'' ]+)''? )?(?<src_zone>[^/ ]+)/(?<src_ip>[^( ]+) ?\((?<src_port>\d+)\).*?-> (?<dst_zone>[^/ ]+)/(?<dst_ip>[^( ]+) ?\((?<dst_port>\d+)\)(?:.*? hit-cnt (?<hit_count>\d+))?'
  - filter: "logid >= 106001 && logid <= 106021 || logid == 313004 || logid == 710003 || logid == 710005 || logid == 710002"
    final: true
    regex_extract:
      source_field: message
      regex:
        - '(?<vendor_action>Deny|[Dd]enied|discarded|permitted)'
        - '\b(?<proto>TCP|UDP|ICMP|tcp|udp|icmp)\b'
        - '(?:from(?: laddr)?|src) (?:(?<src_zone>[A-Za-z][\w-]{4,}|[G-Zg-z][\w-]*):)?(?<src_ip>[\da-fA-F]*[.:][\da-fA-F.:]+)(?:/(?<src_port>\d+))?.*? (?:to|dst) (?:(?<dst_zone>[A-Za-z][\w-]{4,}|[G-Zg-z][\w-]*|dmz|DMZ):)?(?<dst_ip>[\da-fA-F]*[.:][\da-fA-F.:]*[\da-fA-F])(?:/(?<dst_port>\d+))?'
        - ' on interface (?<src_zone>\S+)'
  # Firepower's own events are lists of names and values.
  - filter: "logid >= 430001 && logid <= 430007"
    final: true
    regex_extract: {source_field: message, regex: '[:,] (?<_NAME_0>[A-Z][\w ]*): (?<_VALUE_0>[^,]*)'}
  - filter: "logid >= 109000 && logid < 114000 || logid >= 605000 && logid < 612000 || logid >= 713000 && logid < 752000"
    regex_extract:
      source_field: message
      regex:
        - '\bGroup (?:<(?<group>[^>]*)>|= (?<group>[^,]*))'
        - '(?:[Uu]ser(?:name)?|Uname)(?: <(?<user>[^>]*)>| ["''](?<user>[^"'']*)["'']|(?: = |=|: ?)(?<user>[^\s,]*[^\s,:]))'
        - '(?:\bIP (?:= |<|address: )?|Remote:|(?:permitted|denied) from )(?<src_ip>\d+\.\d+\.\d+\.\d+|[\da-fA-F]*:[\da-fA-F:]+)'
        - 'server = +(?<server>[^\s:]+)'
        - '[Rr]eason(?: =|:) (?<reason>[^:]*[^: ])'
        - 'IPv4 Address <(?<assigned_ip>[^>]+)>'
        - 'Bytes xmt: (?<bytes_sent>\d+), Bytes rcv: (?<bytes_received>\d+)'
        - 'executed (?:cmd: (?<command>.*)|(?:the )?''(?<command>.*)'')'
field_map: {src_nat_ip: SrcNatIpAddr, src_nat_port: SrcNatPortNumber, dst_nat_ip: DstNatIpAddr, dst_nat_port: DstNatPortNumber,
  hit_count: EventCount, command: Operation, SrcIP: SrcIpAddr, DstIP: DstIpAddr, SrcPort: SrcPortNumber, DstPort: DstPortNumber,
  Protocol: NetworkProtocol, AccessControlRuleAction: DvcOriginalAction, InlineResult: DvcOriginalAction, FileAction: DvcOriginalAction,
  AccessControlRuleName: NetworkRuleName, IngressZone: SrcZone, EgressZone: DstZone, IngressInterface: DvcInboundInterface,
  EgressInterface: DvcOutboundInterface, InitiatorBytes: SrcBytes, ResponderBytes: DstBytes, InitiatorPackets: SrcPackets,
  ResponderPackets: DstPackets, ConnectionID: NetworkSessionId, DeviceUUID: DvcId}
asim:
  - schema: NetworkSession
    filter: "src_ip && dst_ip || SrcIP && DstIP"
    fields:
      EventProduct: "SrcIP ? 'Firepower' : undefined"
      EventSubType: "{Built: 'Start', Teardown: 'End'}[vendor_action]"
      EventSeverity: "{1: 'High', 2: 'High', 3: 'Medium', 4: 'Low'}[level] ?? 'Informational'"
      NetworkDuration: "duration ? duration.split(':')[0] * 3600000 + duration.split(':')[1] * 60000 + duration.split(':')[2] * 1000 : undefined"
  - schema: Authentication
    filter: >-
      logid == 113004 && _raw.includes('authentication') || logid == 113005 || logid == 113012 || logid == 113015 || logid == 113019
      || logid == 113039 || logid == 605004 || logid == 605005 || logid >= 611101 && logid <= 611103 || logid == 716001 || logid == 716002
      || logid == 716038 || logid == 716039
    fields:
      EventType: "{113019: 'Logoff', 611103: 'Logoff', 716002: 'Logoff'}[logid] ?? 'Logon'"
      EventResult: "{113005: 'Failure', 113015: 'Failure', 605004: 'Failure', 611102: 'Failure', 716039: 'Failure'}[logid] ?? 'Success'"
  - schema: AuditEvent
    filter: command
    fields: {EventType: "'Execute'", EventResult: "'Success'", ActorUsername: user, Object: host}
