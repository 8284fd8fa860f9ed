name: aws_alb
detect:
  - {elb_status_code: '', client_port: ''}

vendor: AWS
product: Elastic Load Balancing
field_map: {elb_status_code: EventResultDetails, received_bytes: SrcBytes, sent_bytes: DstBytes, elb: Dvc, trace_id: NetworkSessionId,
  actions_executed: DvcOriginalAction, error_reason: EventOriginalResultDetails}
asim:
  - schema: WebSession
    fields:
      SrcIpAddr: 'client_port.match(/^\[?(.+?)\]?:\d+$/)[1]'
      SrcPortNumber: 'client_port.match(/:(\d+)$/)[1]'
      DstIpAddr: '(target_port ?? backend_port).match(/^\[?(.+?)\]?:\d+$/)[1]'
      DstPortNumber: '(target_port ?? backend_port).match(/:(\d+)$/)[1]'
      HttpRequestMethod: 'request.match(/^[A-Z]+/)[0]'
      Url: 'request.match(/^\S+ (\w+:\S+)/)[1]'
      HttpVersion: 'request.match(/HTTP\/([\d.]+)$/)[1]'
      DvcAction: "actions_executed == 'waf' && elb_status_code == 403 ? 'Deny' : 'Allow'"
