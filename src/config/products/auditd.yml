name: auditd
detect:
  - {serial: '\d+$', type: '[A-Z][A-Z_]', timestamp: '\d+\.\d{3}$'}

vendor: Linux
product: auditd
field_map: {type: EventOriginalType, serial: EventOriginalUid, node: DvcHostname, addr: SrcIpAddr, cwd: TargetProcessCurrentDirectory}
asim:
  - schema: Authentication
    filter: "type == 'USER_LOGIN' || type == 'USER_AUTH' || type == 'USER_LOGOUT'"
    fields:
      EventType: "type == 'USER_LOGOUT' ? 'Logoff' : 'Logon'"
      EventResult: "res.startsWith('success') ? 'Success' : 'Failure'"
      TargetUsername: "acct ?? ID ?? id"
      ActingAppName: exe
  # Without enriched logs a call has only its number, which differs by processor.
  - schema: ProcessEvent
    filter: >-
      type == 'SYSCALL' && exe && ppid && (SYSCALL == 'execve' || arch == 'c000003e' && syscall == 59 || arch == 'c00000b7' && syscall == 221)
    fields:
      EventResult: "success == 'no' ? 'Failure' : 'Success'"
      ActorUsername: "AUID ?? auid"
      ActingProcessId: ppid
      TargetUsername: "UID ?? uid"
      TargetProcessId: pid
      TargetProcessName: exe
      TargetProcessCommandLine: "comm ?? exe"
  - schema: AuditEvent
    filter: "/^(CONFIG_CHANGE|SERVICE_ST(ART|OP)|(ADD|DEL)_(USER|GROUP)|USER_CMD)$/.test(type)"
    fields:
      EventType: "{SERVICE_START: 'Start', SERVICE_STOP: 'Stop', ADD_USER: 'Create', ADD_GROUP: 'Create', DEL_USER: 'Delete', DEL_GROUP: 'Delete', USER_CMD: 'Execute'}[type] ?? 'Set'"
      EventResult: "res == 1 || res.startsWith('success') ? 'Success' : 'Failure'"
      Operation: "op ?? type"
      Object: "unit ?? acct ?? key ?? cmd"
      ActorUsername: "AUID ?? auid"
