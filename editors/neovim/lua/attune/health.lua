-- `:checkhealth attune`.
local config = require("attune.config")
local document = require("attune.document")
local server = require("attune.server")

local M = {}

local DOCTOR_TIMEOUT_MS = 120000

--- The settings as the server's `--set` arguments.
---@param settings table<string, any>
---@param prefix string
---@return string[]
local function assignments(settings, prefix)
  local all = {}
  for name, value in pairs(settings) do
    if type(value) == "table" and not vim.islist(value) then
      vim.list_extend(all, assignments(value, prefix .. name .. "."))
    else
      table.insert(all, ("--set=%s%s=%s"):format(prefix, name, vim.json.encode(value)))
    end
  end
  return all
end

---@param program string
local function doctor(program)
  vim.health.start("attune doctor")
  local command = vim.list_extend({ program, "doctor" }, assignments(config.current.settings, ""))
  local result = vim.system(command, { text = true }):wait(DOCTOR_TIMEOUT_MS)
  -- The advice for a failed check is indented on the next line.
  for line in vim.gsplit((result.stdout:gsub("\n +", "\t")), "\n", { trimempty = true }) do
    local verdict, finding, advice = line:match("^(%S*)%s*([^\t]*)\t?(.*)")
    if verdict == "ok" then
      vim.health.ok(finding)
    elseif verdict == "off" then
      vim.health.warn("Off: " .. finding)
    else
      vim.health.error(finding, advice)
    end
  end
  if result.code ~= 0 and not result.stdout:find("FAIL") then
    vim.health.error("It did not finish. " .. result.stderr, "Run `attune doctor` in a terminal.")
  end
end

--- Says what the server will do for the buffer from which the check was started.
local function check_buffer()
  -- The report's own buffer has just become the current one.
  local buffer = vim.fn.bufnr("#")
  if buffer < 1 then
    return
  end
  local name = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(buffer), ":t")
  vim.health.start("attune in " .. (name ~= "" and name or "[No Name]"))
  local status = document.status(buffer)
  if not status then
    vim.health.warn("No suggestions here: " .. (server.why_not_served(buffer) or "the server does not answer") .. ".")
  elseif status.reason == "paused" then
    vim.health.warn(status.message, "`:Attune toggle` resumes.")
  elseif status.reason == "language" and config.is_off_for(vim.bo[buffer].filetype) then
    vim.health.warn(status.message, "`:Attune toggle-filetype` turns it on.")
  elseif not status.suggests then
    vim.health.warn(status.message)
  else
    vim.health.ok(vim.trim("Suggestions are on. " .. status.message))
  end
end

function M.check()
  vim.health.start("attune")
  if vim.fn.exists(":Attune") ~= 2 then
    vim.health.error("The plugin is not set up.", 'Call require("attune").setup().')
  end
  local program = vim.fn.exepath(config.current.program)
  if program == "" then
    vim.health.error(("`%s` was not found."):format(config.current.program), "See :help attune-install.")
    return
  end
  vim.health.ok(("%s, with display = %q"):format(program, config.current.display))
  if server.status.phase == "fault" and not server.client() then
    vim.health.error(server.status.message)
  elseif server.status.phase == "fault" then
    vim.health.error(server.status.message, "`:Attune log` may say more, and `:Attune restart` tries again.")
  elseif not server.client() then
    vim.health.info("The server starts when a file is opened.")
  else
    vim.health.ok("The server is running: " .. server.status.phase)
  end
  if server.status.device then
    vim.health.ok("The model's device: " .. server.status.device)
  end
  if server.status.warning then
    vim.health.warn(server.status.warning)
  end
  check_buffer()
  if server.status.phase == "loading" then
    vim.health.info(server.status.message .. ". Check again when that is done.")
  else
    doctor(program)
  end
end

return M
