-- A suggestion is kept as the text that it leads to, never as a range. What is left to type is worked out from the
-- buffer as it is now, so that no amount of typing can make it stale.
local brackets = require("attune.brackets")

local M = {}

--- One character of UTF-8.
local CHARACTER = "[^\128-\191][\128-\191]*"

---@class attune.Cursor
---@field buffer integer
---@field row integer From 0.
---@field column integer In bytes, from 0.
---@field line string
---@field line_count integer Of the buffer.

---@class attune.Suggestion
---@field origin attune.Cursor Where it was asked for.
---@field text string From the start of the origin's line to where the cursor ends, with a line feed between lines.
---@field tail string The end of the origin's line, which stays after the cursor.

--- What is left of a suggestion. In `if (a$0)`, a suggestion of `if (abc) {` has `bc) {` left, and steps over its `)`.
---@class attune.Remainder
---@field typed string The start of the suggestion, up to the cursor.
---@field text string What is left to type.
---@field present table<integer, true> The offsets in `text` of the characters that already stand after the cursor.
---@field tail string What stays after the cursor.

--- A run of plain text, a character to step over, or a bracket or quote that is left open.
---@class attune.Piece
---@field kind "text"|"over"|"open"
---@field text string

---@return attune.Cursor
function M.cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return {
    buffer = vim.api.nvim_get_current_buf(),
    row = row - 1,
    column = column,
    line = vim.api.nvim_get_current_line(),
    line_count = vim.api.nvim_buf_line_count(0),
  }
end

---@param item lsp.InlineCompletionItem With columns in UTF-8.
---@param origin attune.Cursor
---@return attune.Suggestion
function M.from_item(item, origin)
  local text = origin.line:sub(1, item.range.start.character) .. item.insertText
  return { origin = origin, text = text:gsub("\r\n", "\n"), tail = origin.line:sub(item.range["end"].character + 1) }
end

--- The text from the start of the origin's line to the cursor, if it agrees with the suggestion.
---@param suggestion attune.Suggestion
---@param cursor attune.Cursor
---@return string?
local function typed_along(suggestion, cursor)
  local origin = suggestion.origin
  if cursor.buffer ~= origin.buffer or cursor.row < origin.row then
    return nil
  end
  local lines = vim.api.nvim_buf_get_lines(cursor.buffer, origin.row, cursor.row, false)
  table.insert(lines, cursor.line:sub(1, cursor.column))
  local typed = table.concat(lines, "\n")
  return #typed >= origin.column and vim.startswith(suggestion.text, typed) and typed or nil
end

--- `whole` without its lines from the one that closes the block around the cursor.
---@param whole string
---@param typed string
---@return string
local function inside_block(whole, typed)
  local line_start = typed:match("^.*\n()") or 1
  for _, pair in ipairs(brackets.open_after(whole, #typed)) do
    if pair.open < line_start and pair.close then
      return whole:sub(1, pair.close):match("^(.*)\n")
    end
  end
  return whole
end

--- The offsets of `whole` that belong to a pair which opens after `typed`.
---@param whole string
---@param typed string
---@return table<integer, true>
local function in_new_pairs(whole, typed)
  local inside = {}
  for _, pair in ipairs(brackets.pairs(whole)) do
    if pair.open > #typed then
      for at = pair.open + 1, pair.close or #whole do
        inside[at - #typed] = true
      end
    end
  end
  return inside
end

--- Finds the characters of `wanted` in `text`, in order. Gives their offsets, and those that were not found.
---@param wanted string
---@param text string
---@param skipped table<integer, true> Offsets that do not count.
---@return table<integer, true>, string
local function find_in_order(wanted, text, skipped)
  local found = {}
  for at, character in text:gmatch("()(" .. CHARACTER .. ")") do
    if not skipped[at] and vim.startswith(wanted, character) then
      found[at] = true
      wanted = wanted:sub(#character + 1)
    end
  end
  return found, wanted
end

--- The closers of the brackets that `typed` opens and the rest of `whole` does not close, innermost first.
---@param whole string
---@param typed string
---@return string
local function closers_owed(whole, typed)
  local closers = ""
  for _, pair in ipairs(brackets.open_after(whole, #typed)) do
    if not pair.close then
      closers = closers .. brackets.CLOSERS[whole:sub(pair.open, pair.open)]
    end
  end
  return closers
end

--- Nil if nothing is left to insert, or if the buffer no longer agrees with the suggestion.
---@param suggestion attune.Suggestion
---@param cursor attune.Cursor
---@return attune.Remainder?
function M.remainder(suggestion, cursor)
  local typed = typed_along(suggestion, cursor)
  if not typed then
    return nil
  end
  local origin, whole, tail = suggestion.origin, suggestion.text, suggestion.tail
  -- On <Enter> after `{`, an autopairs plugin moves its `}` to a line below, and the tail goes with it.
  local is_closed_below = cursor.line_count - cursor.row > origin.line_count - origin.row
  if is_closed_below then
    whole = inside_block(whole, typed)
    tail = ""
  end
  local after, text = cursor.line:sub(cursor.column + 1), whole:sub(#typed + 1)
  if not vim.endswith(after, tail) then
    return nil
  end

  -- In `f($0)`, the `)` is the last of `g(x))` and not the first.
  local closers = after:sub(1, #after - #tail)
  local present, spare = find_in_order(closers, text, in_new_pairs(whole, typed))
  if not vim.startswith(closers_owed(whole, typed), spare) then
    -- The server knows the language, and may have paired them in another way.
    present, spare = find_in_order(closers, text, {})
    if spare ~= "" then
      return nil
    end
  end
  local adds_text = #text > #closers - #spare
  return adds_text and { typed = typed, text = text, present = present, tail = spare .. tail } or nil
end

--- The first `length` bytes of a remainder, as the pieces to type.
---@param remainder attune.Remainder
---@param length integer
---@return attune.Piece[]
function M.pieces(remainder, length)
  local typed, left_open = remainder.typed, {}
  for _, pair in ipairs(brackets.open_after(typed .. remainder.text .. remainder.tail, #typed + length)) do
    left_open[pair.open - #typed] = true
  end
  local pieces = {}
  for at, character in remainder.text:sub(1, length):gmatch("()(" .. CHARACTER .. ")") do
    local kind = remainder.present[at] and "over" or left_open[at] and "open" or "text"
    local last = pieces[#pieces]
    if kind == "text" and last and last.kind == "text" then
      last.text = last.text .. character
    else
      table.insert(pieces, { kind = kind, text = character })
    end
  end
  return pieces
end

--- The start of `text`, through its first word, or through its first line if that has none.
---@param text string
---@return string
function M.first_word(text)
  return text:match("^\n*[^\n]-[%w_\128-\255]+") or text:match("^\n*[^\n]+") or text
end

return M
