name: palo_alto_config
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,CONFIG,'}
  - {type: 'CONFIG$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  # Unless the log's format is customised, the sequence number follows the path.
  - parser: {library: palo_alto_config_short, source_field: message}
    filter: '/^(?:(?:"(?:[^"]|"")*"|[^,]*),){14}\d+,0x/.test(message)'
    final: true
  - parser: {library: palo_alto_config, source_field: message}
field_map: {host: SrcIpAddr, admin: ActorUsername, command: Operation, configuration_path: Object, before_change_detail: OldValue,
  after_change_detail: NewValue, client: ActingAppName, result: EventOriginalResultDetails}
asim:
  - schema: AuditEvent
    fields:
      EventType: "{add: 'Create', clone: 'Create', delete: 'Delete', commit: 'Execute', 'commit-all': 'Execute'}[command] ?? 'Set'"
      EventResult: "{Succeeded: 'Success', Submitted: 'Success', Failed: 'Failure', Unauthorized: 'Failure'}[result]"
      ObjectType: "'Configuration Atom'"
