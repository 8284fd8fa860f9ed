name: palo_alto_decryption
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,DECRYPTION,'}
  - {type: 'DECRYPTION$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_decryption, source_field: message}
field_map: {type: EventOriginalType, error: EventOriginalResultDetails}
asim:
  - schema: NetworkSession
