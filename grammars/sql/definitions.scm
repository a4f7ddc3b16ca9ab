; A statement with no name of its own is known by its first line.
(statement) @statement
