-- `:Attune`.
local compose = require("attune.compose")
local config = require("attune.config")
local ghost = require("attune.ghost")
local search = require("attune.search")
local server = require("attune.server")

local M = {}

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
    server.request("workspace/executeCommand", { command = command })
  end)
end

---@param action "scaffold"|"summary"
---@return fun()
local function at_cursor(action)
  return in_served_buffer(function()
    compose.run(action, server.cursor())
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

---@type table<string, fun(words: string)>
local subcommands = {
  explain = in_served_buffer(function()
    server.request("attune/explain", server.cursor(), show_report)
  end),
  log = function()
    vim.cmd.split(vim.fn.fnameescape(require("vim.lsp.log").get_filename()))
  end,
  record = on_server("attune.record"),
  restart = server.restart,
  scaffold = at_cursor("scaffold"),
  search = search.run,
  statistics = on_server("attune.statistics"),
  summary = at_cursor("summary"),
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
    local name, words = vim.trim(call.args):match("^(%S*)%s*(.*)")
    if subcommands[name] and (words == "" or name == "search") then
      subcommands[name](words)
    else
      vim.notify("attune: expected one of " .. table.concat(names, ", "), vim.log.levels.WARN)
    end
  end, {
    nargs = "*",
    desc = "Control attune",
    complete = function(typed, line, column)
      local is_first = not line:sub(1, column):find("A%a*%s+%S+%s")
      return vim.tbl_filter(function(name)
        return is_first and vim.startswith(name, typed)
      end, names)
    end,
  })
end

return M
