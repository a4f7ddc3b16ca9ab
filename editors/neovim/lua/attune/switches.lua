-- `:Attune toggle` and `:Attune toggle-filetype`. Each starts from what the server says, which the config file affects.
local config = require("attune.config")
local document = require("attune.document")
local ghost = require("attune.ghost")
local server = require("attune.server")

local M = {}

---@param name string
---@param value any
local function set(name, value)
  config.current.settings[name] = value
  ghost.clear()
  server.send_settings()
end

--- Says that something is switched on, and why the current buffer gets no suggestions if it still does not.
---@param outcome string
local function report_on(outcome)
  local status = document.status(vim.api.nvim_get_current_buf())
  if status and not status.suggests then
    vim.notify(("attune: %s. %s"):format(outcome, status.message), vim.log.levels.WARN)
  else
    vim.notify("attune: " .. outcome)
  end
end

---@return boolean
local function is_paused()
  -- A pause is the same for all buffers, and the current one may be no file.
  local buffer = vim.iter(vim.api.nvim_list_bufs()):find(server.serves)
  local status = buffer and document.status(buffer)
  return config.is_paused() or (status ~= nil and status.reason == "paused")
end

function M.toggle()
  local resumes = is_paused()
  set("enabled", resumes)
  if resumes then
    report_on("resumed")
  else
    vim.notify("attune: paused")
  end
end

function M.toggle_filetype()
  local filetype = vim.bo.filetype
  if filetype == "" then
    vim.notify("attune: this buffer has no 'filetype'; `:Attune toggle` pauses all buffers", vim.log.levels.WARN)
    return
  end
  local others = vim.tbl_filter(function(other)
    return other ~= filetype
  end, config.current.settings.disabled_languages or {})
  if config.is_off_for(filetype) then
    set("disabled_languages", others)
    report_on("on for " .. filetype)
    return
  end
  local status = document.status(vim.api.nvim_get_current_buf())
  if status and status.reason == "language" then
    local way_out = "take it out of `disabled_languages` there, then use `:Attune restart`"
    vim.notify(("attune: %s is off in the config file; %s"):format(filetype, way_out), vim.log.levels.WARN)
  else
    set("disabled_languages", vim.list_extend(others, { filetype }))
    vim.notify("attune: off for " .. filetype)
  end
end

return M
