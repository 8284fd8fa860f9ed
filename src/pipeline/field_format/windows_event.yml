# Sentinel's WindowsEvent table.

before:
  - rename: {OriginalObjectType: ObjectType}
    filter: OriginalObjectType

functions:
  - eval: {defaults: {Type: "'WindowsEvent'"}}
