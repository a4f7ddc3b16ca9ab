-- `:Attune`.
local config = require("attune.config")
local ghost = require("attune.ghost")
local server = require("attune.server")

local M = {}

---@param method string
---@param params table
---@param on_result? fun(result: any)
local function request(method, params, on_result)
  server.call("request", method, params, function(problem, result)
    if problem then
      vim.notify("attune: " .. problem.message, vim.log.levels.WARN)
    elseif on_result then
      on_result(result)
    end
  end, 0)
end

---@param action fun()
---@return fun()
local function in_served_buffer(action)
  return function()
    if server.serves(vim.api.nvim_get_current_buf()) then
      action()
    else
      vim.notify("attune: not running for this buffer; see :checkhealth attune", vim.log.levels.WARN)
    end
  end
end

---@param command string
---@return fun()
local function on_server(command)
  return in_served_buffer(function()
    request("workspace/executeCommand", { command = command })
  end)
end

---@param name string
---@param value any
---@param outcome string
local function set(name, value, outcome)
  config.current.settings[name] = value
  ghost.clear()
  server.send_settings()
  vim.notify("attune: " .. outcome)
end

---@param explained { report: string }
local function show_report(explained)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(explained.report, "\n"))
  vim.bo[buffer].modifiable, vim.bo[buffer].bufhidden, vim.bo[buffer].modeline = false, "wipe", false
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = buffer })
  vim.cmd.stopinsert()
  vim.wo[vim.api.nvim_open_win(buffer, true, { split = "below" })].wrap = false
end

---@type table<string, fun()>
local subcommands = {
  explain = in_served_buffer(function()
    request("attune/explain", server.cursor(), show_report)
  end),
  log = function()
    vim.cmd.split(vim.fn.fnameescape(require("vim.lsp.log").get_filename()))
  end,
  record = on_server("attune.record"),
  restart = server.restart,
  statistics = on_server("attune.statistics"),
  toggle = function()
    set("enabled", config.is_paused(), config.is_paused() and "resumed" or "paused")
  end,
  ["toggle-filetype"] = function()
    local filetype = vim.bo.filetype
    local was_off = config.is_off_for(filetype)
    local off = vim.tbl_filter(function(other)
      return other ~= filetype
    end, config.current.settings.disabled_languages or {})
    vim.list_extend(off, was_off and {} or { filetype })
    set("disabled_languages", off, ("%s for %s"):format(was_off and "on" or "off", filetype))
  end,
}

function M.create()
  local names = vim.fn.sort(vim.tbl_keys(subcommands))
  vim.api.nvim_create_user_command("Attune", function(call)
    local subcommand = subcommands[vim.trim(call.args)]
    if subcommand then
      subcommand()
    else
      vim.notify("attune: expected one of " .. table.concat(names, ", "), vim.log.levels.WARN)
    end
  end, {
    nargs = "?",
    desc = "Control attune",
    complete = function(typed)
      return vim.tbl_filter(function(name)
        return vim.startswith(name, typed)
      end, names)
    end,
  })
end

return M
