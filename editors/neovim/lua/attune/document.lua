-- What the server will do for each buffer. Only it can say: it also reads a config file, and knows secret files.
local server = require("attune.server")

local M = {}

local WAIT_MS = 10000

---@class attune.DocumentStatus
---@field suggests boolean
---@field reason? "paused"|"language"|"secret"|"tooLarge"|"tooMany"|"notOpen"
---@field message string The cause and the way out, or empty.

--- The last answer for each buffer.
---@type table<integer, attune.DocumentStatus>
local known = {}

---@param buffer integer
---@return attune.DocumentStatus?
function M.last_status(buffer)
  return server.serves(buffer) and known[buffer] or nil
end

---@param buffer integer
function M.forget(buffer)
  known[buffer] = nil
end

--- Asks the server again, and has the status line follow.
---@param buffer integer
---@param on_reply? fun(status?: attune.DocumentStatus)
function M.refresh(buffer, on_reply)
  if not server.serves(buffer) then
    return
  end
  server.call("request", "attune/documentStatus", { textDocument = server.document(buffer) }, function(_, status)
    if not vim.deep_equal(known[buffer], status) then
      known[buffer] = status
      server.announce()
    end
    if on_reply then
      on_reply(status)
    end
  end, buffer)
end

function M.refresh_visible()
  for _, window in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
    M.refresh(vim.api.nvim_win_get_buf(window))
  end
end

--- Asks the server, and waits for its answer. Nil if there is none.
---@param buffer integer
---@return attune.DocumentStatus?
function M.status(buffer)
  local has_replied = false
  M.refresh(buffer, function()
    has_replied = true
  end)
  vim.wait(WAIT_MS, function()
    return has_replied or not server.serves(buffer)
  end, 5)
  return has_replied and known[buffer] or nil
end

return M
