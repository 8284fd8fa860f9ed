name: palo_alto_globalprotect
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,GLOBALPROTECT,'}
  - {type: 'GLOBALPROTECT$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_globalprotect, source_field: message}
field_map: {source_user: TargetUsername, public_ip: SrcIpAddr, machine_name: SrcHostname, auth_method: LogonMethod,
  event_id: EventOriginalType, error: EventOriginalResultDetails, description: EventMessage, status: ''}
asim:
  - schema: Authentication
    filter: "event_id.endsWith('-auth') || event_id.endsWith('-logout')"
    fields:
      EventType: "event_id.endsWith('-logout') ? 'Logoff' : 'Logon'"
      EventSubType: "'Remote'"
      EventResult: "status == 'success' ? 'Success' : 'Failure'"
