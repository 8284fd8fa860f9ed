name: aws_vpc_flow
detect:
  - {srcaddr: '', dstaddr: ''}

vendor: AWS
product: VPC
field_map: {bytes: SrcBytes, packets: SrcPackets, interface_id: DvcInterface, flow_direction: NetworkDirection, account_id: DvcSubscriptionId}
asim:
  - schema: NetworkSession
    filter: "srcaddr && srcaddr != '-'"
    fields:
      EventType: "'Flow'"
      Dvc: "vpc_id ?? interface_id"
