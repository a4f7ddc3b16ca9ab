(function_definition name: (_) @name) @function
(modifier_definition name: (_) @name) @function
(constructor_definition "constructor" @name) @function
(contract_declaration name: (_) @name) @contract
(interface_declaration name: (_) @name) @contract
(library_declaration name: (_) @name) @contract
