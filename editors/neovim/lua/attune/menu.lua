-- Finishes what Neovim's menu leaves undone when `display` is "menu". The menu inserts an entry's first line before the
-- cursor, so the closers that the entry types over would be doubled, and the brackets that it opens would stay open.
local server = require("attune.server")
local suggestion = require("attune.suggestion")
local typing = require("attune.typing")

local M = {}

--- <BS> would take several spaces at once under 'softtabstop'.
local DELETE_BEFORE = vim.keycode("<C-g>U<Left><Del>")

--- The entry that has just been completed, if it is attune's.
---@return lsp.CompletionItem?
local function completed_entry()
  local source = vim.tbl_get(vim.v.completed_item, "user_data", "nvim", "lsp")
  local client = server.client()
  return source and client and source.client_id == client.id and source.completion_item or nil
end

function M.on_complete_done()
  local entry, cursor = completed_entry(), suggestion.cursor()
  local word = vim.v.completed_item.word
  if not entry or not vim.endswith(cursor.line:sub(1, cursor.column), word) then
    return
  end
  local range, text = entry.textEdit.range, entry.textEdit.newText
  -- The range is the word that was being typed, by which the entry is filtered, and then the closers.
  local lead = entry.filterText ~= text and entry.filterText or ""
  local covered = range["end"].character - range.start.character - #lead

  if vim.v.event.reason ~= "accept" then
    -- The user has typed on, and that key comes before any that could be fed.
    local last = math.min(cursor.column + covered, #cursor.line)
    vim.api.nvim_buf_set_text(0, cursor.row, cursor.column, cursor.row, last, {})
    return
  end

  local inserted = word:sub(#lead + 1)
  local column = cursor.column - #inserted
  local line = cursor.line:sub(1, column) .. cursor.line:sub(cursor.column + 1)
  local origin = vim.tbl_extend("force", cursor, { column = column, line = line })
  local left = suggestion.remainder(suggestion.from_item({ range = range, insertText = text }, origin), origin)
  local pieces = left and suggestion.pieces(left, #left.text) or {}
  local is_plain = #pieces == 1 and pieces[1].text == inserted and pieces[1].kind == "text"
  if #pieces > 0 and not is_plain then
    typing.type(pieces)
    -- Fed last, so that it is done first.
    vim.api.nvim_feedkeys(DELETE_BEFORE:rep(vim.fn.strchars(inserted, true)), "in", false)
  end
end

return M
