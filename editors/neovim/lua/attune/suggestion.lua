-- A suggestion is kept as the whole line that it would make, never as a range. What it adds is worked out from the
-- line as it is now, so that no amount of typing can make it stale.
local M = {}

---@class attune.Cursor
---@field buffer integer
---@field row integer From 0.
---@field column integer In bytes, from 0.
---@field line string

---@class attune.Suggestion
---@field origin attune.Cursor Where it was asked for.
---@field line string The line after accepting.
---@field column integer The cursor's column after accepting.

---@class attune.Insertion
---@field column integer
---@field text string

---@return attune.Cursor
function M.cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return {
    buffer = vim.api.nvim_get_current_buf(),
    row = row - 1,
    column = column,
    line = vim.api.nvim_get_current_line(),
  }
end

---@param item lsp.InlineCompletionItem With columns in UTF-8.
---@param origin attune.Cursor
---@return attune.Suggestion
function M.from_item(item, origin)
  local head = origin.line:sub(1, item.range.start.character) .. item.insertText
  return { origin = origin, line = head .. origin.line:sub(item.range["end"].character + 1), column = #head }
end

---@param text string
---@return string[]
local function characters(text)
  return vim.fn.split(text, [[\zs]])
end

--- What must be inserted, from left to right, to make the suggested line. Empty if insertions alone cannot make it.
---@param suggestion attune.Suggestion
---@param cursor attune.Cursor
---@return attune.Insertion[]
function M.insertions(suggestion, cursor)
  local origin = suggestion.origin
  local in_place = cursor.buffer == origin.buffer and cursor.row == origin.row and cursor.column >= origin.column
  if not (in_place and vim.startswith(suggestion.line, cursor.line:sub(1, cursor.column))) then
    return {}
  end
  local present = characters(cursor.line:sub(cursor.column + 1))
  local wanted = characters(suggestion.line:sub(cursor.column + 1))
  local insertions, column = {}, #cursor.line
  -- From the right, so that an auto-closed bracket is taken for the outermost one.
  for index = #wanted, 1, -1 do
    if wanted[index] == present[#present] then
      column = column - #table.remove(present)
    elseif insertions[1] and insertions[1].column == column then
      insertions[1].text = wanted[index] .. insertions[1].text
    else
      table.insert(insertions, 1, { column = column, text = wanted[index] })
    end
  end
  return #present == 0 and insertions or {}
end

--- The start of `text`, through its first word.
---@param text string
---@return string
function M.first_word(text)
  return text:match("^.-[%w_\128-\255]+") or text
end

return M
