name: palo_alto_correlation
detect:
  - {message: '([A-Z][a-z]{2} [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,CORRELATION,'}
  - {type: 'CORRELATION$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_correlation, source_field: message}
