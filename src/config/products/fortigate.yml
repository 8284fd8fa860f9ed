name: fortigate
detect:
  - {vd: '', subtype: '', level: ''}
  - {logid: '\d', devid: ''}
  - {deviceVendor: 'Fortinet$', deviceProduct: 'Forti[Gg]ate'}

vendor: Fortinet
product: Fortigate
prepare:
  - {filter: eventsubtype, rename: {eventsubtype: event_detail}}
  # FortiOS 6 has a longer prefix for its own keys in CEF.
  - filter: FortinetFortiGatelogid
    rename: {FortinetFortiGateaction: FTNTFGTaction, FortinetFortiGatelevel: FTNTFGTlevel, FortinetFortiGatepolicyid: FTNTFGTpolicyid,
      FortinetFortiGatesentpkt: FTNTFGTsentpkt, FortinetFortiGatercvdpkt: FTNTFGTrcvdpkt}
field_map: {transport: SrcNatPortNumber, qtype: DnsQueryTypeName, qtypeval: DnsQueryType, qclass: DnsQueryClassName, ipaddr: DnsResponseName,
  hostname: HttpHost, httpmethod: HttpRequestMethod, agent: HttpUserAgent, referralurl: HttpReferrer, attack: ThreatName, virus: ThreatName,
  attackid: ThreatId, subtype: EventOriginalSubType, app: DstAppName, direction: '', method: '', remip: SrcIpAddr, cfgpath: Object,
  cfgattr: NewValue, FTNTFGTaction: DvcOriginalAction, FTNTFGTlevel: EventOriginalSeverity, FTNTFGTqname: DnsQuery,
  FTNTFGTqtype: DnsQueryTypeName, FTNTFGTpolicyid: NetworkRuleNumber, FTNTFGTsentpkt: SrcPackets, FTNTFGTrcvdpkt: DstPackets}
asim:
  - schema: Dns
    filter: "qname || FTNTFGTqname || subtype == 'dns'"
    fields:
      EventProduct: "'FortiGate'"
      EventSubType: "ipaddr || eventtype == 'dns-response' || subtype == 'dns-response' ? 'response' : 'request'"
  - schema: WebSession
    filter: "subtype == 'webfilter' || subtype == 'http-transaction' || FTNTFGTsubtype == 'webfilter'"
    fields:
      Url: >-
        (url ?? request).includes('://') ? url ?? request
        : hostname || dhost ? `${(dstport ?? dpt) == 443 ? 'https' : 'http'}://${hostname ?? dhost}${url ?? request ?? ''}` : undefined
  - schema: NetworkSession
    filter: "(type == 'traffic' || type == 'utm' || type == 'anomaly') && srcip || deviceVendor && src && dst && !cat.startsWith('event')"
    fields:
      EventSubType: "{start: 'Start', close: 'End', timeout: 'End', 'client-rst': 'End', 'server-rst': 'End'}[action]"
      EventResult: "action == 'ip-conn' || action == 'dns' ? 'Failure' : undefined"
      NetworkDuration: "duration ? duration * 1000 : undefined"
  - schema: Authentication
    filter: "type == 'event' && user && /^(login|logout|ssl-login-fail|tunnel-up|tunnel-down|auth-log(on|out)|[Aa]uthentication)$/.test(action)"
    fields:
      EventType: "{logout: 'Logoff', 'tunnel-down': 'Logoff', 'auth-logout': 'Logoff'}[action] ?? 'Logon'"
      EventResult: "action == 'ssl-login-fail' || /^fail/i.test(status) ? 'Failure' : 'Success'"
  - schema: Authentication
    filter: "deviceVendor && /^log(in|out)$/.test(act ?? FTNTFGTaction ?? FortinetFortiGateaction)"
    fields:
      EventType: "(act ?? FTNTFGTaction) == 'logout' ? 'Logoff' : 'Logon'"
      EventResult: "/^fail/i.test(outcome) ? 'Failure' : 'Success'"
  - schema: AuditEvent
    filter: cfgpath
    fields:
      EventType: "{Add: 'Create', Delete: 'Delete'}[action] ?? 'Set'"
      EventResult: "'Success'"
      Operation: action
      ObjectType: "'Configuration Atom'"
      ActorUsername: user
