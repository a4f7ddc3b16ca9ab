-- Stands in for an autopairs plugin, since none is packaged where the tests get their tools. It is built as the popular
-- ones are: <expr> mappings that close an opener, step over a closer, and open a block on <Enter>.
local CLOSERS = { ["("] = ")", ["["] = "]", ["{"] = "}", ['"'] = '"', ["'"] = "'" }

--- The characters before and after the cursor.
---@return string, string
local function neighbours()
  local line, column = vim.api.nvim_get_current_line(), vim.fn.col(".")
  return line:sub(column - 1, column - 1), line:sub(column, column)
end

---@param key string
---@return string
local function keys_for(key)
  local before, after = neighbours()
  if key == after and vim.tbl_contains(CLOSERS, key) then
    return "<C-g>U<Right>"
  elseif not CLOSERS[key] or vim.b.no_autopairs or (key == "'" and before:find("%w")) then
    return key
  end
  -- nvim-autopairs makes each pair an undo step of its own.
  return "<C-g>u" .. key .. CLOSERS[key] .. "<C-g>U<Left><C-g>u"
end

for key in ("()[]{}\"'"):gmatch(".") do
  vim.keymap.set("i", key, function()
    return keys_for(key)
  end, { expr = true })
end

vim.keymap.set("i", "<CR>", function()
  local before, after = neighbours()
  return CLOSERS[before] == after and "<CR><C-o>O" or "<CR>"
end, { expr = true })
