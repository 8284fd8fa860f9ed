name: palo_alto_correlation
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,CORRELATION,'}
  - {type: 'CORRELATION$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_correlation, source_field: message}
