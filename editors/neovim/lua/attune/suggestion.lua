-- A suggestion is kept as the whole lines that it would make, never as a range. What it adds is worked out from the
-- buffer as it is now, so that no amount of typing can make it stale.
local M = {}

---@class attune.Cursor
---@field buffer integer
---@field row integer From 0.
---@field column integer In bytes, from 0.
---@field line string

---@class attune.Suggestion
---@field origin attune.Cursor Where it was asked for.
---@field lines string[] What the origin's line becomes after accepting.
---@field column integer The cursor's column after accepting, on the last of them.

---@class attune.Insertion
---@field column integer
---@field text string With a line feed between lines.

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
  local lines = vim.split(origin.line:sub(1, item.range.start.character) .. item.insertText, "\r?\n")
  local column = #lines[#lines]
  lines[#lines] = lines[#lines] .. origin.line:sub(item.range["end"].character + 1)
  return { origin = origin, lines = lines, column = column }
end

---@param text string
---@return string[]
local function characters(text)
  return vim.fn.split(text, [[\zs]])
end

--- What must be inserted after the cursor to make `rest` follow it, or nil if insertions alone cannot.
---@param rest string
---@param cursor attune.Cursor
---@return attune.Insertion[]?
local function fill(rest, cursor)
  local present, wanted = characters(cursor.line:sub(cursor.column + 1)), characters(rest)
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
  return #present == 0 and insertions or nil
end

--- The suggested lines below the cursor's.
---@param suggestion attune.Suggestion
---@param cursor attune.Cursor
---@return string[]
function M.below(suggestion, cursor)
  return vim.list_slice(suggestion.lines, cursor.row - suggestion.origin.row + 2)
end

--- The suggested line for the cursor's row, if all that is before the cursor agrees with the suggestion.
---@param suggestion attune.Suggestion
---@param cursor attune.Cursor
---@return string?
local function followed(suggestion, cursor)
  local origin = suggestion.origin
  local passed = cursor.row - origin.row
  local line = suggestion.lines[passed + 1]
  if not line or cursor.buffer ~= origin.buffer or (passed == 0 and cursor.column < origin.column) then
    return nil
  end
  local above = vim.api.nvim_buf_get_lines(cursor.buffer, origin.row, cursor.row, false)
  local agrees = vim.deep_equal(above, vim.list_slice(suggestion.lines, 1, passed))
  return agrees and vim.startswith(line, cursor.line:sub(1, cursor.column)) and line or nil
end

--- What must be inserted into the cursor's line, from left to right, to make the suggested lines. Empty if insertions
--- alone cannot make them.
---@param suggestion attune.Suggestion
---@param cursor attune.Cursor
---@return attune.Insertion[]
function M.insertions(suggestion, cursor)
  local line = followed(suggestion, cursor)
  if not line then
    return {}
  end
  local rest, below = line:sub(cursor.column + 1), M.below(suggestion, cursor)
  local later = #below > 0 and "\n" .. table.concat(below, "\n") or ""
  -- What follows the cursor stays on its line if it can.
  local insertions = fill(rest, cursor)
  if not insertions or later == "" then
    return insertions or fill(rest .. later, cursor) or {}
  end
  local last = insertions[#insertions]
  if last and last.column == #cursor.line then
    last.text = last.text .. later
  else
    table.insert(insertions, { column = #cursor.line, text = later })
  end
  return insertions
end

--- The start of `text`, through its first word, or through its first line if that has none.
---@param text string
---@return string
function M.first_word(text)
  return text:match("^\n*[^\n]-[%w_\128-\255]+") or text:match("^\n*[^\n]+") or text
end

return M
