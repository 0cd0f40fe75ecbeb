# Search lists the guides before these pages, whose many short headings would match first.
search:
  boost: 0.1
