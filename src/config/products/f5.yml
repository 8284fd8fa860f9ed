name: f5
detect:
  - {unit_hostname: ''}
  - {acl_policy_type: ''}
  - {deviceVendor: 'F5$'}
  - {message: '((tmm\d*|tmsh|apmd|mcpd|perl)\[\d+\]: )?01[\da-f]{6}:\d: '}

vendor: F5
product: BIG-IP
functions:
  - filter: "!unit_hostname && !deviceVendor"
    regex_extract:
      source_field: message
      overwrite: true
      regex:
        - '(?<logid>01[\da-f]{6}):\d: (?:(?<profile>/\S+?):\w+:(?<session_id>[\da-f]+): )?'
        - '(?<action>allow|discard|reject) ACL: (?<rule_name>\S+) packet: (?<proto>\w+)'
        - '(?<src_ip>\d+\.\d+\.\d+\.\d+)(?:%\d+)?:(?<src_port>\d+) -> (?<dst_ip>\d+\.\d+\.\d+\.\d+)(?:%\d+)?:(?<dst_port>\d+)'
        - 'AUDIT - .*?user=(?<user>\S+).*? status=\[(?<status>[^\]]*)\] cmd_data=(?<command>.*)'
field_map: {ip_client: SrcIpAddr, request_status: DvcOriginalAction, response_code: EventResultDetails, unit_hostname: DvcHostname,
  management_ip_address: DvcIpAddr, bigip_mgmt_ip: DvcIpAddr, support_id: EventOriginalUid, attack_type: ThreatCategory, policy_name: RuleName,
  x_forwarded_for_header_value: HttpRequestXff, ip_protocol: NetworkProtocol, acl_rule_name: NetworkRuleName, command: Operation,
  http_code: EventResultDetails, protocol: NetworkApplicationProtocol}
asim:
  - schema: WebSession
    filter: "request_status || requestMethod"
    fields:
      EventProduct: "'ASM'"
      EventResultDetails: "cn1Label == 'response_code' ? cn1 : undefined"
      Url: >-
        (uri ?? request).includes('://') ? uri ?? request
        : `${(dest_port ?? dpt) == 443 || protocol == 'HTTPS' ? 'https' : 'http'}://${dest_ip ?? dst ?? unit_hostname ?? dvchost ?? ''}${uri ?? request ?? ''}`
  - schema: NetworkSession
    filter: "action && (src_ip || source_ip) || act && src && dst"
  - schema: AuditEvent
    filter: command
    fields: {EventType: "'Execute'", EventResult: "status == 'Command OK' ? 'Success' : 'Failure'", ActorUsername: user}
