-- Plugin managers put the repository's root on 'runtimepath'. The plugin itself is in editors/neovim.
local plugin = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h") .. "/editors/neovim"
vim.opt.runtimepath:append(plugin)
return dofile(plugin .. "/lua/attune/init.lua")
