(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
