-- Puts accepted text into the buffer by typing it. An edit through the API would be simpler, but `.` would not repeat
-- it, and `else:` or `}` would not move to its indent as it does when typed.
local autopairs = require("attune.autopairs")
local brackets = require("attune.brackets")
local macro = require("attune.macro")

local M = {}

local END_UNDO_STEP = vim.keycode("<C-g>u")
--- CTRL-G U keeps the move inside the undo step, and inside what `.` repeats.
local RIGHT = vim.keycode("<C-g>U<Right>")
local RESUME = vim.keycode('<Cmd>lua require("attune.typing").resume()<CR>')

--- Neovim handles fed keys only after Lua has returned. So the work is a coroutine, which RESUME wakes after each step.
---@type fun()
local work

function M.resume()
  work()
end

--- Puts keys ahead of all that are waiting, so that what the user has typed since comes after the accept.
---@param keys string
---@param remap? boolean
local function feed(keys, remap)
  vim.api.nvim_feedkeys(keys, remap and "im" or "in", false)
end

--- Presses keys, past all mappings and abbreviations, and waits until they have been handled.
---@param keys string
local function press(keys)
  feed(keys .. RESUME)
  coroutine.yield()
end

--- Later lines are pasted, since they have their indent and comment leader already. `.` repeats a paste too.
---@param text string
local function type_text(text)
  local first_line, later_lines = text:match("^([^\n]*)(.*)")
  feed(RESUME)
  -- CTRL-V makes a tab or any other control character stand for itself.
  vim.api.nvim_feedkeys(first_line:gsub("[\1-\31\127]", "\22%0"), "in", true)
  coroutine.yield()
  if later_lines ~= "" then
    vim.api.nvim_paste(later_lines, false, -1)
  end
end

---@param opener string
local function type_opener(opener)
  -- Fed first, so that it comes after any keys that the plugin feeds by itself.
  feed(RESUME)
  feed(autopairs.keys_for(opener))
  coroutine.yield()
end

---@return string
local function after_cursor()
  return vim.api.nvim_get_current_line():sub(vim.fn.col("."))
end

---@param character string
local function step_over(character)
  -- A macro may be played where the character is not there.
  if vim.startswith(after_cursor(), character) then
    press(RIGHT)
  else
    type_text(character)
  end
end

--- Gives a line of its own to each closer after the cursor whose opener ends a line above, as <Enter> would have done.
---@param first_row integer Where the accept began, from 1.
local function move_closers_down(first_row)
  local cursor = vim.api.nvim_win_get_cursor(0)
  local text = table.concat(vim.api.nvim_buf_get_lines(0, first_row - 1, cursor[1], true), "\n")
  local passed = #text - #after_cursor()
  for _, pair in ipairs(brackets.open_after(text, passed)) do
    if pair.close and text:sub(pair.open + 1, pair.open + 1) == "\n" then
      press(RIGHT:rep(vim.fn.strchars(text:sub(passed + 1, pair.close - 1), true)))
      local opener_line = text:sub(1, pair.open):match("[^\n]*$")
      type_text("\n" .. opener_line:match("^%s*"))
      passed = pair.close - 1
    end
  end
  if vim.fn.line(".") ~= cursor[1] then
    -- A real move, or `.` would repeat what is typed next as if it stood before the closer.
    press(vim.keycode("<Up>"))
    vim.api.nvim_win_set_cursor(0, cursor)
  end
end

local TYPISTS = { text = type_text, open = type_opener, over = step_over }

--- Types pieces as one undo step, straight after the current key.
---@param pieces attune.Piece[]
function M.type(pieces)
  work = coroutine.wrap(function()
    press(END_UNDO_STEP)
    local first_row = vim.fn.line(".")
    for _, piece in ipairs(pieces) do
      TYPISTS[piece.kind](piece.text)
    end
    move_closers_down(first_row)
    feed(END_UNDO_STEP)
  end)
  work()
end

--- What a macro calls in place of an accept.
---@param json string The pieces.
function M.replay(json)
  M.type(vim.json.decode(json))
end

--- As `type`, and a macro that is being recorded gets the pieces in place of the key that accepted them.
---@param pieces attune.Piece[]
function M.accept(pieces)
  -- Only printable ASCII is sure to mean the same in a register and in a Lua string.
  local json = vim.json.encode(pieces):gsub("['\\\127-\255]", function(byte)
    return ("\\%03d"):format(byte:byte())
  end)
  macro.run_instead_of_key(("lua require('attune.typing').replay('%s')"):format(json))
end

return M
