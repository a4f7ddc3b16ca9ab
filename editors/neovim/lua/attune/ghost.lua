-- Asks for suggestions at every key, shows them and accepts them. |vim.lsp.inline_completion| is not used: it waits
-- 200 ms before it asks, and accepts with a range that typing may have made stale.
local config = require("attune.config")
local keys = require("attune.keys")
local server = require("attune.server")
local suggestion = require("attune.suggestion")

local M = {}

local INVOKED, AUTOMATIC = 1, 2
local namespace = vim.api.nvim_create_namespace("attune")

---@class attune.Offer
---@field choices attune.Suggestion[]
---@field index integer
---@field invoked boolean Whether the user asked for alternatives.

---@type attune.Offer?
local offer
--- The newest request.
---@type { cursor: attune.Cursor, id?: integer }?
local asked

--- What the chosen suggestion would insert now.
---@return attune.Insertion[]
local function insertions()
  local typing = vim.api.nvim_get_mode().mode:sub(1, 1) == "i" and vim.fn.pumvisible() == 0
  return offer and typing and suggestion.insertions(offer.choices[offer.index], suggestion.cursor()) or {}
end

local function erase()
  local buffer = offer and offer.choices[1].origin.buffer
  if buffer and vim.api.nvim_buf_is_valid(buffer) then
    vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  end
end

local function withdraw()
  erase()
  keys.give_back()
  offer = nil
end

local function draw()
  local parts = insertions()
  if not offer or #parts == 0 then
    return withdraw()
  end
  erase()
  local cursor = suggestion.cursor()
  local row = cursor.row
  for _, part in ipairs(parts) do
    local text = part.text:match("^[^\n]*")
    local mark = { virt_text = { { text, "AttuneSuggestion" } }, virt_text_pos = "inline", hl_mode = "combine" }
    vim.api.nvim_buf_set_extmark(0, namespace, row, part.column, mark)
    if text ~= part.text then
      break
    end
  end
  local below = vim.tbl_map(function(line)
    return { { line, "AttuneSuggestion" } }
  end, suggestion.below(offer.choices[offer.index], cursor))
  if #below > 0 then
    vim.api.nvim_buf_set_extmark(0, namespace, row, 0, { virt_lines = below })
  end
  if offer.invoked then
    local count = ("(%d/%d)"):format(offer.index, #offer.choices)
    vim.api.nvim_buf_set_extmark(0, namespace, row, 0, { virt_text = { { count, "AttuneCount" } } })
  end
  keys.borrow(config.current.keys, { accept = M.accept, accept_word = M.accept_word, dismiss = M.dismiss })
end

local function cancel()
  if asked and asked.id then
    server.call("cancel_request", asked.id)
  end
  asked = nil
end

---@param choices attune.Suggestion[]
---@param step? integer Given if the user asked: how far to move on from the line that is showing.
local function present(choices, step)
  local showing = #insertions() > 0 and offer or nil
  if #choices == 0 or (showing and showing.invoked and not step) then
    return
  end
  local index = 1
  if showing and step then
    local current = showing.choices[showing.index]
    choices = vim.tbl_filter(function(choice)
      return not vim.deep_equal(choice.lines, current.lines)
    end, choices)
    table.insert(choices, 1, current)
    index = step % #choices + 1
  end
  erase()
  offer = { choices = choices, index = index, invoked = step ~= nil }
  draw()
end

---@param step? integer
local function ask(step)
  cancel()
  local request = { cursor = suggestion.cursor() }
  if not server.serves(request.cursor.buffer) then
    return
  end
  asked = request
  local params = vim.tbl_extend("error", server.cursor(), { context = { triggerKind = step and INVOKED or AUTOMATIC } })
  ---@param list? lsp.InlineCompletionList
  local function on_reply(_, list)
    request.id = nil
    if asked == request and list then
      local choices = vim.tbl_map(function(item)
        return suggestion.from_item(item, request.cursor)
      end, list.items)
      present(choices, step)
    end
  end
  request.id = select(2, server.call("request", "textDocument/inlineCompletion", params, on_reply, 0))
end

function M.clear()
  cancel()
  withdraw()
end

--- Follows the cursor, the text and the mode.
function M.update()
  -- In a snippet, <Tab> is for the next tab stop.
  local is_busy = vim.fn.pumvisible() == 1 or vim.snippet.active({ direction = 1 })
  if vim.api.nvim_get_mode().mode:sub(1, 1) ~= "i" or is_busy then
    return M.clear()
  end
  draw()
  if not (asked and vim.deep_equal(asked.cursor, suggestion.cursor())) then
    ask()
  end
end

---@return boolean
function M.is_visible()
  return #insertions() > 0
end

---@param parts attune.Insertion[]
---@param column integer Where the cursor goes, on the last line that is made.
local function insert(parts, column)
  local row = suggestion.cursor().row
  local line, first, last = vim.api.nvim_get_current_line(), parts[1].column, parts[#parts].column
  local text, from = "", first
  for _, part in ipairs(parts) do
    text, from = text .. line:sub(from + 1, part.column) .. part.text, part.column
  end
  local lines = vim.split(text, "\n")
  -- As one edit, which is how the server tells an acceptance from typing.
  vim.api.nvim_buf_set_text(0, row, first, row, last, lines)
  vim.api.nvim_win_set_cursor(0, { row + #lines, column })
  M.update()
end

---@return boolean accepted
function M.accept()
  local parts = insertions()
  if offer and #parts > 0 then
    insert(parts, offer.choices[offer.index].column)
  end
  return #parts > 0
end

---@return boolean accepted
function M.accept_word()
  local part = insertions()[1]
  if part then
    local word = suggestion.first_word(part.text)
    local on_new_line = word:match("\n([^\n]*)$")
    insert({ { column = part.column, text = word } }, on_new_line and #on_new_line or part.column + #word)
  end
  return part ~= nil
end

---@return boolean dismissed
function M.dismiss()
  local visible = M.is_visible()
  if visible then
    M.clear()
    asked = { cursor = suggestion.cursor() }
    server.call("notify", "attune/dismiss", { textDocument = vim.lsp.util.make_text_document_params(0) })
  end
  return visible
end

---@param step integer
function M.cycle(step)
  local cursor = suggestion.cursor()
  if offer and offer.invoked and vim.deep_equal(offer.choices[#offer.choices].origin, cursor) then
    offer.index = (offer.index - 1 + step) % #offer.choices + 1
    draw()
  else
    ask(step)
  end
end

return M
