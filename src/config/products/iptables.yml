name: iptables
detect:
  - {SRC: '', DST: '', PROTO: ''}
  - {appname: 'kernel$', message: '.*IN=\S* OUT='}
  - {message: '(\[ *[\d.]+\] )?\[UFW '}

vendor: Linux
product: iptables
functions:
  - parser: {type: kv, source_field: message}
    filter: "!SRC"
  # The verdict is known only if the rule's prefix has it.
  - regex_extract:
      source_field: message
      regex:
        - '^(?:\[ *[\d.]+\] )?(?<prefix>\S.*?) *IN='
        - '/(?<action>ACCEPT|ALLOW|AUDIT|BLOCK|DENY|DROP|REJECT).*IN=/i'
field_map: {SRC: SrcIpAddr, DST: DstIpAddr, SPT: SrcPortNumber, DPT: DstPortNumber, PROTO: NetworkProtocol, IN: DvcInboundInterface,
  OUT: DvcOutboundInterface, TYPE: NetworkIcmpType, CODE: NetworkIcmpCode, prefix: NetworkRuleName}
asim:
  - schema: NetworkSession
    fields:
      EventProduct: "prefix.includes('UFW') ? 'UFW' : undefined"
      NetworkDirection: "IN && OUT ? undefined : IN ? 'Inbound' : 'Outbound'"
