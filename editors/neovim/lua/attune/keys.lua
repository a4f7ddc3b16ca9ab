-- Keys that are borrowed only while ghost text shows, so that at all other times they keep their own mappings.
local M = {}

--- What gives each borrowed key back.
---@type fun()[]
local loans = {}

function M.give_back()
  while #loans > 0 do
    table.remove(loans)()
  end
end

---@param key string
---@param action fun(): boolean
---@param description string
local function borrow(key, action, description)
  local buffer, shadowed = vim.api.nvim_get_current_buf(), vim.fn.maparg(key, "i", false, true)
  -- Not an <expr> mapping: those can be evaluated before the keys typed ahead of them reach the buffer.
  vim.keymap.set("i", key, function()
    if not action() then
      M.give_back()
      vim.api.nvim_feedkeys(vim.keycode(key), "im", false)
    end
  end, { buffer = buffer, nowait = true, desc = description })
  table.insert(loans, function()
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_call(buffer, function()
        pcall(vim.api.nvim_buf_del_keymap, buffer, "i", key)
        if shadowed.buffer == 1 then
          vim.fn.mapset("i", false, shadowed)
        end
      end)
    end
  end)
end

--- Maps each action to its key in the current buffer. If an action returns false, the key does its usual work.
---@param keys table<string, string|false>
---@param actions table<string, fun(): boolean>
function M.borrow(keys, actions)
  if #loans > 0 then
    return
  end
  for name, action in pairs(actions) do
    local key = keys[name]
    if key then
      borrow(key, action, "attune: " .. name)
    end
  end
end

return M
