; Procedural code is often left unparsed, so words inside errors count too.
(identifier) @identifier
(ERROR) @identifier
