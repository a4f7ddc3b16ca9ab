-- `:Attune`.
local compose = require("attune.compose")
local ghost = require("attune.ghost")
local search = require("attune.search")
local server = require("attune.server")
local switches = require("attune.switches")

local M = {}

--- Gives a command that does `action`, unless `why_not` has a reason against it.
---@param why_not fun(buffer: integer): string?
---@param action fun(words: string)
---@return fun(words: string)
local function unless(why_not, action)
  return function(words)
    local refusal = why_not(vim.api.nvim_get_current_buf())
    if refusal then
      vim.notify("attune: " .. refusal, vim.log.levels.WARN)
    else
      action(words)
    end
  end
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

local function explain()
  local params = vim.tbl_extend("force", server.cursor(), ghost.last_shown() or {})
  server.request_slow("explaining", "attune/explain", params, show_report)
end

local function log()
  vim.cmd.split(vim.fn.fnameescape(require("vim.lsp.log").get_filename()))
end

local function record()
  local arguments = { { textDocument = server.document(0) } }
  server.request("workspace/executeCommand", { command = "attune.record", arguments = arguments })
end

local function scaffold()
  compose.run("scaffold", server.cursor())
end

local function statistics()
  server.request("workspace/executeCommand", { command = "attune.statistics" })
end

local function summary()
  compose.run("summary", server.cursor())
end

---@type table<string, fun(words: string)>
local subcommands = {
  explain = unless(server.why_not_served, explain),
  log = log,
  record = unless(server.why_not_served, record),
  restart = server.restart,
  scaffold = unless(server.why_not_served, scaffold),
  search = unless(server.why_not_running, search.run),
  statistics = unless(server.why_not_running, statistics),
  summary = unless(server.why_not_served, summary),
  toggle = switches.toggle,
  ["toggle-filetype"] = switches.toggle_filetype,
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
