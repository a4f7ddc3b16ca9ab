-- The options of `setup()`.
local M = {}

---@class attune.Keys
---@field accept? string|false
---@field accept_word? string|false
---@field dismiss? string|false
---@field next? string|false
---@field previous? string|false

---@class attune.Options
---@field program? string The server: an absolute path, or a name on $PATH.
---@field display? "ghost"|"menu"
---@field keys? attune.Keys Insert mode keys; `false` leaves one unmapped.
---@field settings? table<string, any> The server's settings, over those of its config file.

---@class attune.Config
---@field program string
---@field display "ghost"|"menu"
---@field keys table<string, string|false>
---@field settings table<string, any>
local defaults = {
  program = "attune",
  display = vim.fn.has("nvim-0.12") == 1 and "ghost" or "menu",
  keys = { accept = "<Tab>", accept_word = "<C-Right>", dismiss = "<C-]>", next = "<M-]>", previous = "<M-[>" },
  settings = {},
}

---@type attune.Config
M.current = vim.deepcopy(defaults)

---@param given table<string, any>
---@param known table<string, any>
---@param prefix string
local function check(given, known, prefix)
  for name, value in pairs(given) do
    if known[name] == nil then
      local names = vim.fn.sort(vim.tbl_keys(known))
      error(("attune: unknown option `%s%s`; there are %s"):format(prefix, name, table.concat(names, ", ")), 0)
    elseif type(value) ~= type(known[name]) and not (value == false and known == defaults.keys) then
      error(("attune: option `%s%s` must be a %s"):format(prefix, name, type(known[name])), 0)
    end
  end
end

---@param options attune.Options
function M.set(options)
  check(options, defaults, "")
  check(options.keys or {}, defaults.keys, "keys.")
  if not vim.list_contains({ "ghost", "menu" }, options.display or defaults.display) then
    error('attune: option `display` must be "ghost" or "menu"', 0)
  end
  M.current = vim.deepcopy(vim.tbl_deep_extend("force", defaults, options))
  M.current.program = vim.fs.normalize(M.current.program)
end

---@return boolean
function M.is_paused()
  return M.current.settings.enabled == false
end

---@param filetype string
---@return boolean
function M.is_off_for(filetype)
  return vim.list_contains(M.current.settings.disabled_languages or {}, filetype)
end

return M
