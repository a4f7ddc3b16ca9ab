-- Asks the user's autopairs plugin, whichever it is, how it would close a bracket or quote at the cursor. Such plugins
-- have no common interface, but they all map the opening key.
local brackets = require("attune.brackets")

local M = {}

--- CTRL-G U keeps the move inside the undo step, and inside what `.` repeats.
local LEFT = vim.keycode("<C-g>U<Left>")
--- What a mapping holds if it leaves its work to a function or to another mapping.
local CALLS = vim.tbl_map(vim.keycode, { "<C-r>", "<Cmd>", "<Plug>" })

--- The keys that a mapping stands for at the cursor, or nil if it is a function that edits the buffer by itself.
---@param mapping table As |maparg()| gives it.
---@return string?
local function expansion(mapping)
  if mapping.callback and mapping.expr == 0 then
    return nil
  elseif mapping.callback then
    local keys = mapping.callback() or ""
    return mapping.replace_keycodes == 1 and vim.keycode(keys) or keys
  end
  local rhs = mapping.rhs:gsub("<[Ss][Ii][Dd]>", ("<SNR>%d_"):format(mapping.sid))
  return mapping.expr == 1 and vim.fn.eval(vim.keycode(rhs)) or vim.keycode(rhs)
end

--- The start of `keys`, up to the first call. What a call will do cannot be told from its text.
---@param keys string
---@return string
local function before_calls(keys)
  for _, call in ipairs(CALLS) do
    keys = vim.split(keys, call, { plain = true })[1]
  end
  return keys
end

--- The keys that type `opener`, and close it if the plugin would. A mapping that does anything else is not followed.
---@param opener string
---@return string keys
---@return boolean remap Whether they are to go through the user's mappings.
function M.keys_for(opener)
  local closer, mapping = brackets.CLOSERS[opener], vim.fn.maparg(opener, "i", false, true)
  if vim.tbl_isempty(mapping) then
    return opener, false
  end
  -- A plugin maps the closer too, in order to step over it.
  local is_plugin = vim.fn.maparg(closer, "i") ~= ""
  -- An expression may work only inside the script that defined it.
  local worked, keys = pcall(expansion, mapping)
  if not worked or type(keys) ~= "string" then
    return opener, is_plugin
  elseif keys == "" and is_plugin then
    -- It has fed its own keys.
    return "", false
  end

  -- The plugin's own keys may start a new undo step, so only its closers are taken. Python's `"""` has three.
  local plain = before_calls(keys)
  local closers = plain:match(vim.pesc(opener) .. "(" .. vim.pesc(closer) .. "+)")
  if closers then
    return opener .. closers .. LEFT:rep(#closers), false
  end
  return opener, is_plugin and plain ~= keys
end

return M
