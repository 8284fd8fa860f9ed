name: windows_event
detect:
  - {EventID: '\d+$', Channel: ''}
  - {EventID: '\d+$', SourceName: ''}
  - {EventID: '\d+$', Provider: ''}
  - {winlog: '\{'}

vendor: Microsoft
product: Security Events
# Gives the events of Winlogbeat, NXLog and Snare the names that XML has.
prepare:
  - filter: winlog
    parser: {type: json, source_field: winlog.event_data}
  - filter: winlog
    rename: {winlog.event_id: EventID, winlog.computer_name: Computer, winlog.channel: Channel, winlog.provider_name: Provider,
      winlog.record_id: EventRecordID, winlog.process.pid: SystemProcessId, winlog.process.thread.id: SystemThreadId, winlog.opcode: Opcode,
      winlog.activity_id: ActivityID, log.level: EventLevelName, message: Message}
  - filter: winlog
    eval: {remove: [winlog.event_data]}
  - filter: SourceName
    rename: {Hostname: Computer, SourceName: Provider, RecordNumber: EventRecordID, ProcessID: SystemProcessId, ThreadID: SystemThreadId,
      UserID: SystemUserId, Severity: EventLevelName}
  - filter: "EventType || ObjectType"
    rename: {EventType: EventTypeName, ObjectType: OriginalObjectType}
  - filter: SnareCounter
    regex_extract:
      source_field: Message
      regex:
        - 'Subject:.*?Account Name:\s+(?<SubjectUserName>\S+)(?:\s+Account Domain:\s+(?<SubjectDomainName>\S+(?: [A-Z]+\b)?))?'
        - '(?:New Logon|Account For Which Logon Failed|Target Subject|Target Account|New Account):.*?Account Name:\s+(?<TargetUserName>\S+)(?:\s+Account Domain:\s+(?<TargetDomainName>\S+(?: [A-Z]+\b)?))?'
        - 'Logon Type:\s+(?<LogonType>\d+)'
        - 'Source Network Address:\s+(?<IpAddress>\S+)\s+Source Port:\s+(?<IpPort>\S+)'
        - 'New Process ID:\s+(?<NewProcessId>\S+)\s+New Process Name:\s+(?<NewProcessName>.*?)\s+Token Elev.*?Creator Process ID:\s+(?<ProcessId>\S+)'
        - 'Process Command Line:\s+(?<CommandLine>.*?)\s+Token Elevation Type indicates'
field_map: {EventID: EventOriginalType, EventRecordID: EventOriginalUid, Computer: DvcHostname, Message: EventMessage, IpAddress: SrcIpAddr,
  IpPort: SrcPortNumber, WorkstationName: SrcHostname, TargetUserSid: TargetUserId, SubjectUserSid: ActorUserId, SubjectLogonId: ActorSessionId,
  TargetLogonId: TargetSessionId, AuthenticationPackageName: LogonProtocol, SourceAddress: SrcIpAddr, SourceIp: SrcIpAddr, SourcePort: SrcPortNumber,
  DestAddress: DstIpAddr, DestinationIp: DstIpAddr, DestPort: DstPortNumber, DestinationPort: DstPortNumber, Protocol: NetworkProtocol,
  QueryName: DnsQuery, QueryResults: DnsResponseName, CurrentDirectory: TargetProcessCurrentDirectory, IntegrityLevel: TargetProcessIntegrityLevel,
  ParentCommandLine: ActingProcessCommandLine, host.name: ''}
asim:
  - schema: Authentication
    filter: "/^46(24|25|34|47|48)$/.test(EventID ?? winlog.event_id)"
    fields:
      EventType: "EventID == 4634 || EventID == 4647 ? 'Logoff' : 'Logon'"
      EventSubType: "{0: 'System', 2: 'Interactive', 3: 'Remote', 4: 'System', 5: 'Service', 7: 'Interactive', 8: 'Remote', 9: 'AssumeRole', 10: 'RemoteInteractive', 11: 'Interactive'}[LogonType]"
      EventResult: "EventID == 4625 ? 'Failure' : 'Success'"
      EventResultDetails: >-
        EventID != 4625 ? undefined : {'0xc0000064': 'No such user', '0xc000006a': 'Incorrect password', '0xc000006d': 'No such user or password',
        '0xc0000072': 'User disabled', '0xc0000234': 'User locked', '0xc0000193': 'Account expired', '0xc0000071': 'Password expired',
        '0xc000006f': 'Logon violates policy', '0xc0000070': 'Logon violates policy',
        '0xc000015b': 'Logon violates policy'}[`${SubStatus && SubStatus != '0x0' ? SubStatus : Status}`.toLowerCase()] ?? 'Other'
      TargetUsername: &target "TargetUserName == '-' ? undefined : TargetDomainName && TargetDomainName != '-' ? `${TargetDomainName}\\\\${TargetUserName}` : TargetUserName"
      ActorUsername: &actor "SubjectUserName == '-' ? undefined : SubjectDomainName && SubjectDomainName != '-' ? `${SubjectDomainName}\\\\${SubjectUserName}` : SubjectUserName"
      TargetHostname: Computer
  - schema: ProcessEvent
    filter: "/^468[89]$/.test(EventID ?? winlog.event_id)"
    fields:
      EventType: "EventID == 4688 ? 'ProcessCreated' : 'ProcessTerminated'"
      ActorUsername: *actor
      TargetUsername: *target
      TargetProcessId: "String(Number(NewProcessId ?? ProcessId ?? process.pid ?? 0))"
      TargetProcessName: "NewProcessName ?? ProcessName ?? process.executable"
      TargetProcessCommandLine: "CommandLine || process.command_line"
      ActingProcessId: "String(Number(ProcessId ?? process.parent.pid ?? 0))"
      ActingProcessName: "ParentProcessName ?? process.parent.executable"
  - schema: ProcessEvent
    filter: "/Sysmon/.test(Channel ?? winlog.channel) && /^[15]$/.test(EventID ?? winlog.event_id)"
    fields:
      EventProduct: "'Sysmon'"
      EventType: "EventID == 1 ? 'ProcessCreated' : 'ProcessTerminated'"
      ActorUsername: "ParentUser && ParentUser != '-' ? ParentUser : User ?? user.name"
      TargetUsername: "User ?? user.name"
      TargetProcessId: 'ProcessId ?? process.pid ?? Message.match(/ProcessId: (\d+)/)[1]'
      TargetProcessGuid: "ProcessGuid.replace(/[{}]/g, '')"
      TargetProcessName: "Image ?? process.executable"
      TargetProcessCommandLine: "CommandLine ?? process.command_line"
      TargetProcessMD5: 'Hashes.match(/MD5=(\w{32})\b/)[1]'
      TargetProcessSHA256: 'Hashes.match(/SHA256=(\w{64})\b/)[1]'
      ActingProcessId: "ParentProcessId ?? process.parent.pid ?? ProcessId ?? process.pid"
      ActingProcessName: "ParentImage ?? process.parent.executable"
  - schema: NetworkSession
    filter: "/^515[267]$/.test(EventID ?? winlog.event_id) || /Sysmon/.test(Channel ?? winlog.channel) && (EventID ?? winlog.event_id) == 3"
    fields:
      EventProduct: "EventID == 3 ? 'Sysmon' : 'Windows Firewall'"
      EventType: "'EndpointNetworkSession'"
      DvcAction: "{5152: 'Drop', 5157: 'Deny'}[EventID] ?? 'Allow'"
      NetworkDirection: "{'%%14592': 'Inbound', '%%14593': 'Outbound', true: 'Outbound', false: 'Inbound'}[Direction ?? Initiated]"
  - schema: Dns
    filter: "/Sysmon/.test(Channel ?? winlog.channel) && (EventID ?? winlog.event_id) == 22"
    fields:
      EventProduct: "'Sysmon'"
      EventSubType: "'response'"
      EventResultDetails: "{0: 'NOERROR', 9002: 'SERVFAIL', 9003: 'NXDOMAIN', 9005: 'REFUSED'}[QueryStatus]"
      EventResult: "QueryStatus > 0 ? 'Failure' : undefined"
      SrcHostname: Computer
      SrcProcessName: "Image ?? process.executable"
      SrcUsername: User
  - schema: AuditEvent
    filter: "/^(1102|469[789]|470[012]|4719|513[67]|5141|7045)$/.test(EventID ?? winlog.event_id)"
    fields:
      EventType: "{1102: 'Clear', 4697: 'Install', 7045: 'Install', 4698: 'Create', 5137: 'Create', 4699: 'Delete', 5141: 'Delete', 4700: 'Enable', 4701: 'Disable'}[EventID] ?? 'Set'"
      EventResult: "'Success'"
      ObjectType: "EventID == 1102 ? 'Event Log' : EventID == 4719 ? 'Policy Rule' : ObjectDN ? 'Directory Service Object' : ServiceName ? 'Service' : 'Scheduled Task'"
      Object: "ObjectDN ?? ServiceName ?? TaskName ?? SubcategoryGuid ?? Channel"
      Operation: "`${EventType} ${ObjectType}`"
      ActorUsername: *actor
