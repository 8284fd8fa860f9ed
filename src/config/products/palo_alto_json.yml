name: palo_alto_json
detect:
  - {DeviceSN: '', LogType: ''}
  - {LogSourceID: '', LogType: '', Subtype: ''}

vendor: Palo Alto
product: CDL
field_map: {SourceAddress: SrcIpAddr, DestinationAddress: DstIpAddr, SourcePort: SrcPortNumber, DestinationPort: DstPortNumber,
  NATSource: SrcNatIpAddr, NATDestination: DstNatIpAddr, NATSourcePort: SrcNatPortNumber, NATDestinationPort: DstNatPortNumber,
  SourceUser: SrcUsername, DestinationUser: DstUsername, FromZone: SrcZone, ToZone: DstZone, Protocol: NetworkProtocol,
  Action: DvcOriginalAction, Application: DstAppName, Rule: NetworkRuleName, SessionID: NetworkSessionId, DeviceName: DvcHostname,
  DeviceSN: DvcId, LogSourceID: DvcId, LogSourceName: DvcHostname,
  BytesSent: SrcBytes, BytesReceived: DstBytes, PacketsSent: SrcPackets, PacketsReceived: DstPackets,
  InboundInterface: DvcInboundInterface, OutboundInterface: DvcOutboundInterface, RepeatCount: EventCount, LogType: EventOriginalType,
  Subtype: EventOriginalSubType, VendorSeverity: EventOriginalSeverity, SessionStartTime: EventStartTime,
  SessionEndReason: EventOriginalResultDetails}
asim:
  - schema: NetworkSession
    filter: "SourceAddress && DestinationAddress && Action"
