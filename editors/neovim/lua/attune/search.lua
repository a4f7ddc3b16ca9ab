-- Search by description, into the quickfix list.
local server = require("attune.server")

local M = {}

---@class attune.Hit
---@field name string
---@field location lsp.Location With columns in UTF-8.
---@field summary string Empty if it has no doc comment.
---@field excerpt string

---@param hit attune.Hit
---@return vim.quickfix.entry
local function entry(hit)
  local start, about = hit.location.range.start, hit.summary ~= "" and hit.summary or hit.excerpt
  return {
    filename = vim.uri_to_fname(hit.location.uri),
    lnum = start.line + 1,
    col = start.character + 1,
    text = ("%s: %s"):format(hit.name, (about:gsub("%s+", " "))),
  }
end

--- How many searches have been started. Only the last is shown.
local started = 0

---@param query string
local function find(query)
  started = started + 1
  local number = started
  ---@param found { hits: attune.Hit[], semantic: boolean }
  server.request("attune/search", { query = query }, function(found)
    if number ~= started then
      return
    elseif #found.hits > 0 then
      vim.fn.setqflist({}, " ", { title = "attune: " .. query, items = vim.tbl_map(entry, found.hits) })
      vim.cmd("botright copen")
    else
      vim.notify("attune: nothing was found")
    end
    if not found.semantic then
      vim.notify("attune: only words are matched until the index is ready")
    end
  end)
end

---@param words string If empty, the user is asked for them.
function M.run(words)
  if words ~= "" then
    find(words)
  else
    vim.ui.input({ prompt = "Search for code that: " }, function(typed)
      if typed and typed:find("%S") then
        find(typed)
      end
    end)
  end
end

return M
