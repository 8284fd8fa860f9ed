name: zeek
detect:
  - {id.orig_h: ''}
  - {fuid: '', ts: ''}
  - {_path: '[a-z_0-9]+$', ts: ''}

vendor: Corelight
product: Zeek
field_map: {uid: EventOriginalUid, query: DnsQuery, rcode_name: EventResultDetails, AA: DnsFlagsAuthoritative, TC: DnsFlagsTruncated,
  RD: DnsFlagsRecursionDesired, RA: DnsFlagsRecursionAvailable, answers: DnsResponseName, history: NetworkConnectionHistory,
  conn_state: DvcOriginalAction, host: HttpHost, version: HttpVersion, request_body_len: SrcBytes, response_body_len: DstBytes,
  _system_name: DvcHostname, filename: FileName}
asim:
  # A sensor decides nothing, so the action is what it saw become of the connection.
  - schema: NetworkSession
    filter: conn_state
    fields:
      DvcAction: "{REJ: 'Reset Destination', RSTR: 'Reset Destination', RSTRH: 'Reset Destination', RSTO: 'Reset Source', RSTOS0: 'Reset Source'}[conn_state] ?? 'Allow'"
      EventResult: "{S0: 'Failure', REJ: 'Failure', RSTOS0: 'Failure', RSTRH: 'Failure', SH: 'Failure', SHR: 'Failure'}[conn_state] ?? 'Success'"
      NetworkDuration: "duration > 0 ? Math.round(duration * 1000) : undefined"
      NetworkApplicationProtocol: service.toUpperCase()
  - schema: Dns
    filter: "trans_id >= 0 && (query || qtype || rcode_name)"
    fields:
      EventSubType: "rcode_name ? 'response' : 'request'"
      DnsNetworkDuration: "rtt > 0 ? Math.round(rtt * 1000) : undefined"
  - schema: WebSession
    filter: "trans_depth && (uri || status_code) && !seq"
    fields:
      Url: "uri.includes('://') ? uri : uri ? `http://${host ?? __e['id.resp_h']}${uri}` : undefined"
