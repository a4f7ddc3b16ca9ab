-- Keeps macros true. Neovim records the key that accepts a suggestion, but on playback there is no suggestion and the
-- key would do its usual work. So a command is recorded after the key, and the key is taken out when recording ends.
local M = {}

local namespace = vim.api.nvim_create_namespace("attune.macro")

--- The last keys that the user typed, if they were mapped to something else.
local mapped_keys = ""
--- What to replace in the register, in order.
---@type { recorded: string, wanted: string }[]
local corrections = {}

---@param command string
---@return string
local function as_keys(command)
  return vim.keycode("<Cmd>") .. command .. "\r"
end

--- Runs an Ex command straight after the current key. A macro that is being recorded gets it instead of that key.
---@param command string
function M.run_instead_of_key(command)
  local keys, is_recording = as_keys(command), vim.fn.reg_recording() ~= ""
  if is_recording then
    table.insert(corrections, { recorded = mapped_keys .. keys, wanted = keys })
  end
  -- Only keys that count as typed are recorded.
  vim.api.nvim_feedkeys(keys, is_recording and "int" or "in", false)
end

---@param register string
function M.correct(register)
  local contents = vim.fn.getreginfo(register)
  -- A recording is one line, even if it is appended to a register that has more.
  local lines = contents.regcontents
  local done, rest = "", lines[#lines]
  for _, correction in ipairs(corrections) do
    local first, last = rest:find(correction.recorded, 1, true)
    if first then
      done = done .. rest:sub(1, first - 1) .. correction.wanted
      rest = rest:sub(last + 1)
    end
  end
  lines[#lines] = done .. rest
  vim.fn.setreg(register, lines, contents.regtype)
end

local function on_start()
  corrections = {}
  vim.on_key(function(key, typed)
    if typed ~= "" then
      mapped_keys = typed ~= key and typed or ""
    end
  end, namespace)
end

local function on_stop()
  vim.on_key(nil, namespace)
  if #corrections > 0 then
    -- The register is written after this event, and must be right before the next key, which may play it.
    local command = ("lua require('attune.macro').correct(%q)"):format(vim.v.event.regname:lower())
    vim.api.nvim_feedkeys(as_keys(command), "in", false)
  end
end

---@param group integer
function M.watch_recordings(group)
  vim.api.nvim_create_autocmd("RecordingEnter", { group = group, callback = on_start })
  vim.api.nvim_create_autocmd("RecordingLeave", { group = group, callback = on_stop })
end

return M
