# Sentinel's Syslog table. By `functions`, fields have the names that syslog.txt gives them.

before:
  # A payload that was parsed has no field with its whole text.
  - filter: "__datatype != 'syslog' && !SyslogMessage && (pri || appname || syslogHost)"
    parser: {type: syslog, destination_field: __header}
  - filter: __header
    eval: {add: {SyslogMessage: __header.message}, remove: [__header]}

functions:
  - eval:
      add:
        Facility: >-
          {0: 'kern', 1: 'user', 2: 'mail', 3: 'daemon', 4: 'auth', 5: 'syslog', 6: 'lpr', 7: 'news', 8: 'uucp', 9: 'cron', 10: 'authpriv',
          11: 'ftp', 12: 'ntp', 13: 'audit', 14: 'alert', 15: 'clock', 16: 'local0', 17: 'local1', 18: 'local2', 19: 'local3', 20: 'local4',
          21: 'local5', 22: 'local6', 23: 'local7'}[Facility] ?? Facility
        SeverityLevel: "{0: 'emerg', 1: 'alert', 2: 'crit', 3: 'err', 4: 'warning', 5: 'notice', 6: 'info', 7: 'debug'}[SeverityLevel] ?? SeverityLevel"
      defaults:
        Type: "'Syslog'"
        SyslogMessage: _raw
        HostIP: __sender
      remove: [pri, timestamp]
