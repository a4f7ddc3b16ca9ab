-- Asks for suggestions at every key, shows them and accepts them. |vim.lsp.inline_completion| is not used: it waits
-- 200 ms before it asks, and accepts with a range that typing may have made stale.
local config = require("attune.config")
local keys = require("attune.keys")
local macro = require("attune.macro")
local preview = require("attune.preview")
local server = require("attune.server")
local suggestion = require("attune.suggestion")
local typing = require("attune.typing")

local M = {}

local INVOKED, AUTOMATIC = 1, 2

---@class attune.Offer
---@field choices attune.Suggestion[]
---@field index integer
---@field invoked boolean Whether the user asked for alternatives.
---@field reported? boolean Whether the server knows that it was shown.

---@type attune.Offer?
local offer
--- The newest request.
---@type { cursor: attune.Cursor, id?: integer }?
local asked
--- The ghost text that was drawn last.
---@type { cursor: attune.Cursor, text: string }?
local last_drawn

--- Whether the user is typing, and the accept key is not needed for something else.
---@return boolean
local function may_suggest()
  -- A selected entry is the menu's to complete, since its language server may add an import with it.
  local menu = vim.fn.complete_info({ "selected", "preinserted_text" })
  local is_choosing = vim.fn.pumvisible() == 1 and (menu.selected >= 0 or (menu.preinserted_text or "") ~= "")
  local has_tab_stop = vim.snippet.active({ direction = 1 })
  return vim.api.nvim_get_mode().mode:sub(1, 1) == "i" and not is_choosing and not has_tab_stop
end

--- What is left of the chosen suggestion now.
---@return attune.Remainder?
local function remainder()
  return offer and may_suggest() and suggestion.remainder(offer.choices[offer.index], suggestion.cursor()) or nil
end

---@param method string
---@param params? table Besides the current document.
local function notify(method, params)
  server.call("notify", method, vim.tbl_extend("error", { textDocument = server.document(0) }, params or {}))
end

local function withdraw()
  preview.erase()
  keys.give_back()
  offer = nil
end

local function draw()
  local left, cursor = remainder(), suggestion.cursor()
  if not (offer and left) then
    return withdraw()
  end
  preview.draw(left, cursor, offer.invoked and ("(%d/%d)"):format(offer.index, #offer.choices) or nil)
  last_drawn = { cursor = cursor, text = left.text }
  keys.borrow(config.current.keys, { accept = M.accept, accept_word = M.accept_word, dismiss = M.dismiss })
  if not offer.reported then
    offer.reported = true
    notify("attune/shown")
  end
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
  local showing = remainder() and offer
  if #choices == 0 or (showing and showing.invoked and not step) then
    return
  end
  local index = 1
  if showing and step then
    local current = showing.choices[showing.index]
    choices = vim.tbl_filter(function(choice)
      return choice.text ~= current.text
    end, choices)
    table.insert(choices, 1, current)
    index = step % #choices + 1
  end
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

--- Follows the cursor, the text, the mode and the menu.
function M.update()
  if not may_suggest() then
    return M.clear()
  end
  draw()
  if not (asked and vim.deep_equal(asked.cursor, suggestion.cursor())) then
    ask()
  end
end

---@return boolean
function M.is_visible()
  return remainder() ~= nil
end

--- The ghost text at the cursor and where it starts. It may have just gone, because a command is typed outside Insert
--- mode; leaving that also moves the cursor back by a character.
---@return { position: lsp.Position, text: string }?
function M.last_shown()
  if not last_drawn then
    return nil
  end
  local now, drawn_at = suggestion.cursor(), last_drawn.cursor
  local is_same_line = now.buffer == drawn_at.buffer and now.row == drawn_at.row and now.line == drawn_at.line
  local between = now.line:sub(now.column + 1, drawn_at.column)
  if not is_same_line or now.column > drawn_at.column or vim.fn.strchars(between, true) > 1 then
    return nil
  end
  return { position = { line = drawn_at.row, character = drawn_at.column }, text = last_drawn.text }
end

---@param left attune.Remainder
---@param text string The start of it.
local function accept(left, text)
  local pieces, saved = suggestion.pieces(left, #text), 0
  for _, piece in ipairs(pieces) do
    if piece.kind ~= "over" then
      saved = saved + vim.fn.strchars(piece.text)
    end
  end
  -- An answer that is still on its way was asked for before this text was there.
  cancel()
  notify("attune/accepted", { characters = saved })
  typing.accept(pieces)
end

---@return boolean accepted
function M.accept()
  local left = remainder()
  if left then
    accept(left, left.text)
  end
  return left ~= nil
end

---@return boolean accepted
function M.accept_word()
  local left = remainder()
  if left then
    accept(left, suggestion.first_word(left.text))
  end
  return left ~= nil
end

---@return boolean dismissed
function M.dismiss()
  local left = remainder()
  if left then
    M.clear()
    asked = { cursor = suggestion.cursor() }
    notify("attune/dismiss")
    -- On playback there is nothing to dismiss, and the key would do its usual work.
    macro.run_instead_of_key("")
  end
  return left ~= nil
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
