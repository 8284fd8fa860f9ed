# ASIM's values. By `functions`, fields have the names that asim.txt gives them.

before:
  - filter: deviceVendor
    eval:
      defaults:
        EventSeverity: >-
          {0: 'Informational', 1: 'Low', 2: 'Low', 3: 'Low', 4: 'Medium', 5: 'Medium', 6: 'Medium', 7: 'High', 8: 'High', 9: 'High',
          10: 'High'}[cefSeverity ?? severity]

functions:
  - eval:
      defaults:
        DvcAction: >-
          {allow: 'Allow', allowed: 'Allow', accept: 'Allow', accepted: 'Allow', permit: 'Allow', permitted: 'Allow', pass: 'Allow',
          passed: 'Allow', passthrough: 'Allow', built: 'Allow', teardown: 'Allow', start: 'Allow', close: 'Allow', timeout: 'Allow',
          dns: 'Allow', 'ip-conn': 'Allow', redirect: 'Allow', alert: 'Allow', alerted: 'Allow', audit: 'Allow', detect: 'Allow',
          detected: 'Allow', monitor: 'Allow', monitored: 'Allow', 'log-only': 'Allow', continue: 'Allow', override: 'Allow', trust: 'Allow',
          fastpath: 'Allow', exempt: 'Allow', bypass: 'Allow', 'https bypass': 'Allow', 'https inspect': 'Allow', 'est-allowed': 'Allow',
          analytics: 'Allow', 'resign-as-untrusted': 'Allow', 'malware cloud lookup': 'Allow',
          deny: 'Deny', denied: 'Deny', block: 'Deny', blocked: 'Deny', reject: 'Deny', rejected: 'Deny', prevent: 'Deny', sinkhole: 'Deny',
          'block-url': 'Deny', 'block-ip': 'Deny', 'block-continue': 'Deny', 'block-override': 'Deny', 'malware block': 'Deny',
          drop: 'Drop', dropped: 'Drop', discard: 'Drop', discarded: 'Drop', 'drop-packet': 'Drop', 'drop-all-packets': 'Drop',
          'random-drop': 'Drop', clear_session: 'Drop', 'drop-icmp': 'Drop ICMP', 'drop icmp': 'Drop ICMP',
          reset: 'Reset', 'reset-both': 'Reset', 'reset both': 'Reset', 'block with reset': 'Reset',
          'client-rst': 'Reset Source', 'reset-client': 'Reset Source', 'reset client': 'Reset Source', 'reset source': 'Reset Source',
          'server-rst': 'Reset Destination', 'reset-server': 'Reset Destination', 'reset server': 'Reset Destination',
          'reset destination': 'Reset Destination',
          encrypt: 'Encrypt', decrypt: 'Decrypt', 'vpn routing': 'VPNroute', vpnroute: 'VPNroute'}[`${DvcOriginalAction}`.toLowerCase()]
        EventSeverity: >-
          {debug: 'Informational', info: 'Informational', information: 'Informational', informational: 'Informational',
          notice: 'Informational', low: 'Low', warn: 'Low', warning: 'Low', medium: 'Medium', err: 'Medium', error: 'Medium', high: 'High',
          'very-high': 'High', crit: 'High', critical: 'High', alert: 'High', emergency: 'High'}[`${EventOriginalSeverity}`.toLowerCase()]
  - filter: "EventResult && EventResult != 'Success' && EventResult != 'Failure' && EventResult != 'Partial' && EventResult != 'NA'"
    eval:
      add:
        EventOriginalResultDetails: "EventOriginalResultDetails ?? EventResult"
        EventResult: >-
          {success: 'Success', succeeded: 'Success', ok: 'Success', failure: 'Failure', failed: 'Failure', fail: 'Failure',
          error: 'Failure', partial: 'Partial'}[`${EventResult}`.toLowerCase()]
  - filter: NetworkProtocol
    eval:
      add:
        NetworkProtocol: >-
          {tcp: 'TCP', udp: 'UDP', icmp: 'ICMP', 'tcp/ip': 'TCP', 'udp/ip': 'UDP', icmp6: 'IPv6-ICMP', icmpv6: 'IPv6-ICMP', 'ipv6-icmp': 'IPv6-ICMP',
          0: 'HOPOPT', 1: 'ICMP', 2: 'IGMP', 4: 'IPv4', 6: 'TCP', 17: 'UDP', 41: 'IPv6', 46: 'RSVP', 47: 'GRE', 50: 'ESP', 51: 'AH',
          58: 'IPv6-ICMP', 88: 'EIGRP', 89: 'OSPFIGP', 103: 'PIM', 112: 'VRRP', 115: 'L2TP',
          132: 'SCTP'}[`${NetworkProtocol}`.toLowerCase()] ?? `${NetworkProtocol}`.toUpperCase()
  - filter: NetworkDirection
    eval:
      add:
        __word: >-
          {inbound: 'Inbound', in: 'Inbound', incoming: 'Inbound', ingress: 'Inbound', outbound: 'Outbound', out: 'Outbound',
          outgoing: 'Outbound', egress: 'Outbound', internal: 'Local', local: 'Local', external: 'External', listen: 'Listen',
          unknown: 'Unknown', na: 'NA'}[`${NetworkDirection}`.toLowerCase()]
        direction: "__word ? direction : NetworkDirection"
        NetworkDirection: __word
      remove: [__word]
  - filter: NetworkProtocolVersion
    eval:
      add:
        NetworkProtocolVersion: "{ipv4: 'IPv4', 4: 'IPv4', ipv6: 'IPv6', 6: 'IPv6'}[`${NetworkProtocolVersion}`.toLowerCase()]"
  # A host's name has no dots in ASIM.
  - filter: "/[.:]/.test(DvcHostname)"
    eval:
      add:
        DvcIpAddr: "DvcIpAddr ?? (C.Net.isIp(DvcHostname) ? DvcHostname : undefined)"
        DvcFQDN: "C.Net.isIp(DvcHostname) ? DvcFQDN : DvcHostname"
        DvcDomain: "DvcDomain ?? DvcFQDN.slice(DvcFQDN.indexOf('.') + 1)"
        DvcDomainType: "DvcDomainType ?? (DvcDomain ? 'FQDN' : undefined)"
        DvcHostname: "DvcFQDN.split('.')[0]"
  - filter: "/[.:]/.test(SrcHostname)"
    eval:
      add:
        SrcFQDN: "C.Net.isIp(SrcHostname) ? SrcFQDN : SrcHostname"
        SrcIpAddr: "SrcIpAddr ?? (SrcFQDN ? undefined : SrcHostname)"
        SrcHostname: "SrcFQDN.split('.')[0]"
  - filter: "/[.:]/.test(DstHostname)"
    eval:
      add:
        DstFQDN: "C.Net.isIp(DstHostname) ? DstFQDN : DstHostname"
        DstIpAddr: "DstIpAddr ?? (DstFQDN ? undefined : DstHostname)"
        DstHostname: "DstFQDN.split('.')[0]"

schemas:
  NetworkSession:
    - eval: {defaults: {Type: "'ASimNetworkSessionLogs'", EventSchemaVersion: "'0.2.6'", EventType: "'NetworkSession'"}}
    - filter: >-
        EventResultDetails && !/^(Failover|Invalid (TCP|Tunnel)|Maximum Retry|Reset|Routing issue|Simulation|Terminated|Timeout|Transient error|Unknown|NA)$/.test(EventResultDetails)
      rename: {EventResultDetails: status}
    - &session
      eval:
        defaults:
          Dvc: "DvcFQDN || DvcHostname || DvcIpAddr || DvcId || EventProduct || 'Unknown'"
          SrcUsernameType: "!SrcUsername ? undefined : /\\\\/.test(SrcUsername) ? 'Windows' : /@/.test(SrcUsername) ? 'UPN' : 'Simple'"
          DstUsernameType: "!DstUsername ? undefined : /\\\\/.test(DstUsername) ? 'Windows' : /@/.test(DstUsername) ? 'UPN' : 'Simple'"
          SrcUserIdType: "SrcUserId ? 'Other' : undefined"
          DstUserIdType: "DstUserId ? 'Other' : undefined"
          SrcDomainType: "SrcDomain ? 'Windows' : undefined"
          DstDomainType: "DstDomain ? 'Windows' : undefined"
  WebSession:
    - eval:
        add:
          HttpRequestMethod: HttpRequestMethod.toUpperCase()
        defaults:
          Type: "'ASimWebSessionLogs'"
          EventSchemaVersion: "'0.2.6'"
          EventType: "'HTTPsession'"
          EventResult: "EventResultDetails >= 400 ? 'Failure' : EventResultDetails >= 100 ? 'Success' : undefined"
    - *session
  Dns:
    - eval:
        add:
          DnsQueryClassName: "{C_INTERNET: 'IN', C_CHAOS: 'CH', C_HESIOD: 'HS', C_NONE: 'NONE', C_ANY: 'ANY', IN: 'IN', CH: 'CH', HS: 'HS', NONE: 'NONE', ANY: 'ANY'}[DnsQueryClassName] ?? (DnsQueryClassName ? 'Unassigned' : undefined)"
        defaults:
          Type: "'ASimDnsActivityLogs'"
          EventSchemaVersion: "'0.1.7'"
          EventType: "'Query'"
          EventResultDetails: "{0: 'NOERROR', 1: 'FORMERR', 2: 'SERVFAIL', 3: 'NXDOMAIN', 4: 'NOTIMP', 5: 'REFUSED'}[DnsResponseCode] ?? 'NA'"
          EventResult: "EventResultDetails == 'NA' ? undefined : EventResultDetails == 'NOERROR' ? 'Success' : 'Failure'"
          Src: "SrcIpAddr || SrcHostname || DvcHostname || 'Unknown'"
          Dst: "DstIpAddr || DstHostname"
    - *session
  Authentication:
    - eval: {defaults: {Type: "'ASimAuthenticationEventLogs'", EventSchemaVersion: "'0.1.3'", EventType: "'Logon'"}}
    - filter: >-
        EventResultDetails && !/^(No such user( or password)?|Incorrect (password|key)|(Account|Password|Session) expired|User (locked|disabled)|Logon violates policy|Other)$/.test(EventResultDetails)
      rename: {EventResultDetails: status}
    - &users
      eval:
        defaults:
          ActorUsernameType: "!ActorUsername ? undefined : /\\\\/.test(ActorUsername) ? 'Windows' : /@/.test(ActorUsername) ? 'UPN' : 'Simple'"
          ActorUserIdType: "!ActorUserId ? undefined : /^S-1-/.test(ActorUserId) ? 'SID' : 'Other'"
          SrcDomainType: "SrcDomain ? 'Windows' : undefined"
          TargetUsernameType: "!TargetUsername ? undefined : /\\\\/.test(TargetUsername) ? 'Windows' : /@/.test(TargetUsername) ? 'UPN' : 'Simple'"
          TargetUserIdType: "!TargetUserId ? undefined : /^S-1-/.test(TargetUserId) ? 'SID' : 'Other'"
    - filter: "/[.:]/.test(TargetHostname)"
      eval:
        add:
          TargetFQDN: "C.Net.isIp(TargetHostname) ? TargetFQDN : TargetHostname"
          TargetIpAddr: "TargetIpAddr ?? (TargetFQDN ? undefined : TargetHostname)"
          TargetHostname: "TargetFQDN.split('.')[0]"
  ProcessEvent:
    - eval:
        defaults:
          Type: "'ASimProcessEventLogs'"
          EventSchemaVersion: "'0.1.4'"
          EventType: "'ProcessCreated'"
          EventResult: "'Success'"
          ActorUsername: "TargetUsername || 'Unknown'"
          TargetUsername: ActorUsername
          TargetProcessName: "'Unknown'"
          TargetProcessCommandLine: TargetProcessName
    - *users
  AuditEvent:
    - eval:
        defaults:
          Type: "'ASimAuditEventLogs'"
          EventSchemaVersion: "'0.1'"
          EventType: "'Other'"
          Operation: "DvcOriginalAction || EventOriginalType || 'Unknown'"
    - *users
  Other:
    - filter: DstIpAddr
      eval: {defaults: {EventSchemaVersion: "'0.2.6'", EventType: "'NetworkSession'"}}
    - *session

last:
  - eval:
      defaults:
        EventCount: "1"
        EventResult: "{Allow: 'Success', Encrypt: 'Success', Decrypt: 'Success', VPNroute: 'Success', undefined: 'NA'}[DvcAction] ?? 'Failure'"
        EventSeverity: "EventResult == 'Failure' ? 'Low' : 'Informational'"
        EventVendor: "'Unknown'"
        EventProduct: "'Unknown'"
        DvcIdType: "DvcId ? 'Other' : undefined"
