-- Inserts scaffolds and doc comments. The server's own commands would give plain text, since Neovim takes no snippet in
-- a workspace edit.
local server = require("attune.server")

local M = {}

---@class attune.Composed
---@field range lsp.Range Empty, with columns in UTF-8.
---@field text string
---@field snippet? string

---@param composed attune.Composed
---@return string[]
local function lines_of(composed)
  return vim.split(composed.text, "\r?\n")
end

---@param composed attune.Composed
local function insert_text(composed)
  local at = composed.range.start
  vim.api.nvim_buf_set_text(0, at.line, at.character, at.line, at.character, lines_of(composed))
end

---@param composed attune.Composed
local function insert_snippet(composed)
  if type(composed.snippet) ~= "string" then
    return insert_text(composed)
  end
  local at, own = composed.range.start, vim.opt_local
  local virtualedit = vim.api.nvim_get_option_value("virtualedit", { scope = "local" })
  local expandtab = vim.bo.expandtab
  -- The cursor has to stand past the end of the line, and the snippet's tabs are the document's own.
  own.virtualedit, own.expandtab = "onemore", false
  vim.api.nvim_win_set_cursor(0, { at.line + 1, at.character })
  local expanded, problem = pcall(vim.snippet.expand, composed.snippet)
  own.virtualedit, own.expandtab = virtualedit, expandtab
  assert(expanded, problem)
  -- |vim.snippet| indents blank lines too.
  for index, line in ipairs(lines_of(composed)) do
    local row = at.line + index - 1
    if index > 1 and line == "" then
      vim.api.nvim_buf_set_text(0, row, 0, row, #vim.fn.getline(row + 1):match("^%s*"), {})
    end
  end
end

local INSERT = { scaffold = insert_snippet, summary = insert_text }

---@param action "scaffold"|"summary"
---@param at lsp.TextDocumentPositionParams
function M.run(action, at)
  local buffer = vim.uri_to_bufnr(at.textDocument.uri)
  local tick = vim.api.nvim_buf_get_changedtick(buffer)
  server.request_slow("writing a " .. action, "attune/" .. action, at, function(composed)
    if vim.api.nvim_get_current_buf() ~= buffer or vim.fn.mode() == "c" then
      vim.notify("attune: the cursor has left the buffer, so nothing was inserted", vim.log.levels.WARN)
    elseif vim.api.nvim_buf_get_changedtick(buffer) ~= tick then
      vim.notify("attune: the document has changed, so nothing was inserted", vim.log.levels.WARN)
    elseif not vim.bo.modifiable then
      vim.notify("attune: 'modifiable' is off, so nothing was inserted", vim.log.levels.WARN)
    else
      INSERT[action](composed)
    end
  end)
end

--- Takes over the commands of the server's code actions.
function M.handle_code_actions()
  for action in pairs(INSERT) do
    ---@param command lsp.Command
    vim.lsp.commands["attune." .. action] = function(command)
      M.run(action, command.arguments[1] --[[@as lsp.TextDocumentPositionParams]])
    end
  end
end

return M
