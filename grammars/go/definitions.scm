(function_declaration name: (_) @name) @function
(method_declaration name: (_) @name) @function
