name: auditd
detect:
  - {serial: '\d+$', type: '[A-Z][A-Z_]', timestamp: '\d+\.\d{3}$'}

vendor: Linux
product: auditd
# The kernel writes a value in hexadecimal if it has a space or a quote.
prepare:
  - filter: "/^([0-9A-F]{2}){4,}$/.test(acct)"
    eval: {add: {acct: "decodeURIComponent(acct.replace(/../g, '%$&')) ?? acct"}}
  - filter: "/^([0-9A-F]{2}){4,}$/.test(cmd)"
    eval: {add: {cmd: "decodeURIComponent(cmd.replace(/../g, '%$&')) ?? cmd"}}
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
      ActorUsername: &actor "auid == 4294967295 ? UID ?? uid : AUID ?? auid"
      ActorUserId: &actor_id "auid == 4294967295 ? uid : auid"
      ActorUserIdType: "'UID'"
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
      Object: "unit ?? acct ?? key ?? cmd ?? id"
      ActorUsername: *actor
      ActorUserId: *actor_id
      ActorUserIdType: "ActorUserId ? 'UID' : undefined"
