name: meraki
detect:
  - {appname: '(flows|((vpn|cellular|l7|bridge\w*)_)?firewall|ip_flow_(start|end)|urls|ids-alerts|security_event|(airmarshal_)?events)$', timestamp: '\d{10}\.\d{9}'}
  - {message: '\d{10}\.\d{9} \S+ (flows|\w*firewall|ip_flow_|urls|ids-alerts|security_event|\w*events)'}

vendor: Cisco
product: Meraki
functions:
  - regex_extract: {source_field: message, regex: '^\d{10}\.\d+ (?<host>\S+) (?<appname>\S+)'}
    filter: "!appname"
  - parser: {type: kv, source_field: message}
    filter: "!src && !type && message.includes('=')"
  - regex_extract:
      source_field: message
      regex:
        - '(?:^|flows |firewall |pattern: |decision=)(?<action>allow|deny|blocked|[01])\b'
        - 'request: (?<method>\S+) (?<url>\S+)'
        - 'Peer IP=(?<peer_ip>[\da-fA-F.:]+)(?:.*? User[=[](?<user>[^\]:]+))?'
  # Here an address has its port after it.
  - regex_extract: {source_field: src, regex: '^\[?(?<src>.+?)\]?:(?<sport>\d+)$', overwrite: true}
    filter: "appname == 'urls' || appname == 'ids-alerts' || appname == 'security_event'"
  - regex_extract: {source_field: dst, regex: '^\[?(?<dst>.+?)\]?:(?<dport>\d+)$', overwrite: true}
    filter: "appname == 'urls' || appname == 'ids-alerts' || appname == 'security_event'"
field_map: {sport: SrcPortNumber, dport: DstPortNumber, mac: SrcMacAddr, translated_src_ip: SrcNatIpAddr, translated_dst_ip: DstNatIpAddr,
  agent: HttpUserAgent, appname: EventOriginalType, signature: ThreatId, peer_ip: SrcIpAddr, dhost: DstMacAddr, shost: SrcMacAddr}
asim:
  - schema: WebSession
    filter: url
    fields:
      DvcAction: "message.includes('_block') ? 'Deny' : 'Allow'"
  - schema: NetworkSession
    filter: "src && dst && appname != 'airmarshal_events'"
    fields:
      DvcAction: "{0: 'Allow', 1: 'Deny'}[action] ?? (action ? undefined : 'Allow')"
      EventSubType: "{ip_flow_start: 'Start', ip_flow_end: 'End'}[appname]"
      EventSeverity: "{1: 'High', 2: 'Medium', 3: 'Low'}[priority]"
      ThreatName: "signature ? message.match(/message: (.+)/)[1] : undefined"
      SrcNatPortNumber: "translated_src_ip ? translated_port : undefined"
      DstNatPortNumber: "translated_dst_ip ? translated_port : undefined"
  - schema: Authentication
    filter: "type.startsWith('anyconnect_vpn_auth_') || type.startsWith('8021x_eap_') || type == '8021x_auth'"
    fields:
      EventResult: "type.endsWith('failure') ? 'Failure' : 'Success'"
      TargetUsername: "user ?? identity"
