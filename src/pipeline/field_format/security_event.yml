# Sentinel's SecurityEvent table. Most of an event's data have the names of its columns already.

before:
  - rename: {OriginalObjectType: ObjectType}
    filter: OriginalObjectType

functions:
  - eval:
      defaults:
        Type: "'SecurityEvent'"
        SubjectAccount: 'SubjectUserName ? `${SubjectDomainName ?? "-"}\\${SubjectUserName}` : undefined'
        TargetAccount: 'TargetUserName ? (TargetDomainName ? `${TargetDomainName}\\${TargetUserName}` : TargetUserName) : undefined'
        Account: "TargetUserName && TargetUserName != '-' ? TargetAccount : SubjectAccount"
        AccountType: "!Account ? undefined : Account.endsWith('$') ? 'Machine' : 'User'"
        Process: 'NewProcessName || ProcessName ? (NewProcessName ?? ProcessName).split("\\").pop() : undefined'
        LogonTypeName: >-
          {0: '0 - System', 2: '2 - Interactive', 3: '3 - Network', 4: '4 - Batch', 5: '5 - Service', 7: '7 - Unlock',
          8: '8 - NetworkCleartext', 9: '9 - NewCredentials', 10: '10 - RemoteInteractive', 11: '11 - CachedInteractive'}[LogonType]
        Activity: >-
          {4624: '4624 - An account was successfully logged on.', 4625: '4625 - An account failed to log on.',
          4634: '4634 - An account was logged off.', 4672: '4672 - Special privileges assigned to new logon.',
          4647: '4647 - User initiated logoff.', 4648: '4648 - A logon was attempted using explicit credentials.',
          4720: '4720 - A user account was created.', 4726: '4726 - A user account was deleted.',
          4728: '4728 - A member was added to a security-enabled global group.',
          4732: '4732 - A member was added to a security-enabled local group.', 4740: '4740 - A user account was locked out.',
          4688: '4688 - A new process has been created.', 4689: '4689 - A process has exited.'}[EventID]
          ?? (Message ? `${EventID} - ${Message.match(/^[^\r\n.]*\.?/)[0]}` : `${EventID}`)
