-- Draws ghost text.
local suggestion = require("attune.suggestion")

local M = {}

local namespace = vim.api.nvim_create_namespace("attune")

--- The buffer that has ghost text.
---@type integer?
local drawn_in

function M.erase()
  if drawn_in and vim.api.nvim_buf_is_valid(drawn_in) then
    vim.api.nvim_buf_clear_namespace(drawn_in, namespace, 0, -1)
  end
  drawn_in = nil
end

---@param row integer
---@param column integer
---@param options vim.api.keyset.set_extmark
local function mark(row, column, options)
  vim.api.nvim_buf_set_extmark(0, namespace, row, column, options)
end

---@param row integer
---@param column integer
---@param text string
local function draw_inline(row, column, text)
  if text ~= "" then
    mark(row, column, { virt_text = { { text, "AttuneSuggestion" } }, virt_text_pos = "inline", hl_mode = "combine" })
  end
end

--- Draws the first line of a remainder around the characters that it steps over. Gives the column after the last.
---@param remainder attune.Remainder
---@param cursor attune.Cursor
---@return integer
local function draw_first_line(remainder, cursor)
  local column, run = cursor.column, ""
  for _, piece in ipairs(suggestion.pieces(remainder, #remainder.text:match("^[^\n]*"))) do
    if piece.kind == "over" then
      draw_inline(cursor.row, column, run)
      column = column + #piece.text
      run = ""
    else
      run = run .. piece.text
    end
  end
  draw_inline(cursor.row, column, run)
  return column
end

---@param remainder attune.Remainder
---@param cursor attune.Cursor
---@param label? string Shown after the line.
function M.draw(remainder, cursor, label)
  M.erase()
  drawn_in = cursor.buffer
  local column = draw_first_line(remainder, cursor)
  local later_lines = remainder.text:match("\n(.*)")
  if later_lines then
    -- The rest of the cursor's line is drawn where it will end up, so it is blanked out here.
    local blank = (" "):rep(vim.fn.strdisplaywidth(cursor.line:sub(column + 1)))
    mark(cursor.row, column, { virt_text = { { blank } }, virt_text_pos = "overlay" })
    local lines = vim.tbl_map(function(line)
      return { { line, "AttuneSuggestion" } }
    end, vim.split(later_lines .. remainder.tail, "\n"))
    mark(cursor.row, 0, { virt_lines = lines })
  end
  if label then
    mark(cursor.row, 0, { virt_text = { { label, "AttuneCount" } } })
  end
end

return M
