name: palo_alto_auth
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,AUTH(ENTICATION)?,'}
  - {type: 'AUTH(ENTICATION)?$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_auth, source_field: message}
field_map: {event_type: EventOriginalType, description: EventMessage, authentication_protocol: LogonProtocol, object: ''}
asim:
  - schema: Authentication
    fields:
      EventResult: "/success/i.test(event_type) ? 'Success' : 'Failure'"
