[(identifier) (type_identifier) (field_identifier) (package_identifier)] @identifier
