-- The plugin's public functions. See `:help attune`.
local config = require("attune.config")
local ghost = require("attune.ghost")
local server = require("attune.server")

local M = {
  accept = ghost.accept,
  accept_word = ghost.accept_word,
  dismiss = ghost.dismiss,
  is_visible = ghost.is_visible,
}

function M.next()
  ghost.cycle(1)
end

function M.previous()
  ghost.cycle(-1)
end

--- A few words for the status line. They hold no `%`.
---@return string
function M.status()
  local status = server.status
  if config.is_paused() then
    return "attune: paused"
  elseif config.is_off_for(vim.bo.filetype) then
    return "attune: off"
  elseif status.phase == "loading" and status.percent then
    return ("attune: %s %d/100"):format(status.message:match("^%a*"):lower(), status.percent)
  end
  return "attune: " .. status.phase
end

local function highlight()
  local dim = vim.fn.hlexists("ComplHint") == 1 and "ComplHint" or "Comment"
  vim.api.nvim_set_hl(0, "AttuneSuggestion", { link = dim, default = true })
  vim.api.nvim_set_hl(0, "AttuneCount", { link = "MoreMsg", default = true })
end

---@param group integer
local function enable_ghost_text(group)
  highlight()
  vim.api.nvim_create_autocmd("ColorScheme", { group = group, callback = highlight })
  vim.api.nvim_create_autocmd("BufLeave", { group = group, callback = ghost.clear })
  local changes = { "TextChangedI", "TextChangedP", "CursorMovedI", "CompleteChanged" }
  vim.api.nvim_create_autocmd(changes, { group = group, callback = ghost.update })
  -- Unlike InsertLeave, this also follows CTRL-C.
  vim.api.nvim_create_autocmd("ModeChanged", { group = group, pattern = { "i*:*", "*:i" }, callback = ghost.update })
  for _, name in ipairs({ "next", "previous" }) do
    local key = config.current.keys[name]
    if key then
      vim.keymap.set("i", key, M[name], { desc = "attune: " .. name })
    end
  end
end

---@param options? attune.Options
function M.setup(options)
  if vim.fn.has("nvim-0.10") == 0 then
    error("attune: Neovim 0.10 or later is needed", 0)
  end
  config.set(options or {})
  local group = vim.api.nvim_create_augroup("attune", { clear = true })
  vim.api.nvim_create_autocmd({ "FileType", "InsertEnter" }, {
    group = group,
    callback = function(event)
      server.attach(event.buf)
    end,
  })
  if config.current.display == "ghost" then
    enable_ghost_text(group)
  elseif vim.fn.has("nvim-0.11") == 1 and not vim.api.nvim_get_option_info2("completeopt", {}).was_set then
    -- By default a menu that opens by itself would also insert its first line.
    vim.opt.completeopt:append({ "menuone", "noselect" })
  end
  require("attune.commands").create()
  require("attune.compose").handle_code_actions()
  server.restart()
end

return M
