-- Pairs up the brackets and quotes of a few lines, in any language.
local M = {}

--- The closer of each opener.
---@type table<string, string>
M.CLOSERS = { ["("] = ")", ["["] = "]", ["{"] = "}", ['"'] = '"', ["'"] = "'", ["`"] = "`" }

---@class attune.Pair Byte offsets, from 1.
---@field open integer
---@field close? integer Nil if it is left open.

--- Whether the `'` at `at` is in a word (Mary's) or starts a lifetime (&'a). Python's f'…' and b'…' are strings.
---@param text string
---@param at integer
---@return boolean
local function is_apostrophe(text, at)
  local before = text:sub(math.max(at - 3, 1), at - 1)
  return before:find("[%w&<\128-\255]$") ~= nil and not before:lower():find("%f[%w][bfru][bfr]?$")
end

--- Where the string that starts at `open` ends, if it does so on its line.
---@param text string
---@param open integer
---@return integer?
local function string_end(text, open)
  local quote, at = text:sub(open, open), open + 1
  while at <= #text and text:sub(at, at) ~= "\n" do
    local sign = text:sub(at, at)
    if sign == quote then
      return at
    end
    at = at + (sign == "\\" and 2 or 1)
  end
  return nil
end

--- The pairs in `text`, in the order of their openers. Brackets inside strings are left out.
---@param text string
---@return attune.Pair[]
function M.pairs(text)
  local found, unclosed = {}, {}
  local at = 1
  while at <= #text do
    local sign, innermost = text:sub(at, at), unclosed[#unclosed]
    local is_quote = M.CLOSERS[sign] == sign
    if is_quote and not (sign == "'" and is_apostrophe(text, at)) then
      local close = string_end(text, at)
      -- A lone quote further left is as likely to end a string of several lines as to start one.
      if close or at == #text then
        table.insert(found, { open = at, close = close })
      end
      at = close or at
    elseif M.CLOSERS[sign] and not is_quote then
      local pair = { open = at }
      table.insert(found, pair)
      table.insert(unclosed, pair)
    elseif innermost and sign == M.CLOSERS[text:sub(innermost.open, innermost.open)] then
      table.remove(unclosed).close = at
    end
    at = at + 1
  end
  return found
end

--- The pairs that are open after the first `length` bytes of `text`, innermost first.
---@param text string
---@param length integer
---@return attune.Pair[]
function M.open_after(text, length)
  local open = {}
  for _, pair in ipairs(M.pairs(text)) do
    if pair.open <= length and (pair.close or math.huge) > length then
      table.insert(open, 1, pair)
    end
  end
  return open
end

return M
