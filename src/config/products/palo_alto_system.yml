name: palo_alto_system
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,SYSTEM,'}
  - {type: 'SYSTEM$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_system, source_field: message}
field_map: {event_id: EventOriginalType, description: EventMessage, object: ''}
asim:
  - schema: Authentication
    filter: "event_id == 'auth-success' || event_id == 'auth-fail'"
    fields:
      EventResult: "event_id == 'auth-success' ? 'Success' : 'Failure'"
      TargetUsername: "description.match(/user '([^']+)'/)[1]"
      SrcIpAddr: 'description.match(/From: ([\da-fA-F:.]*[\da-fA-F])/)[1]'
