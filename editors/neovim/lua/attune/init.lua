-- The plugin's public functions. See `:help attune`.
local config = require("attune.config")
local document = require("attune.document")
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

--- The status line's words for each reason that the server gives for not suggesting.
local REASONS = {
  paused = "paused",
  language = "off",
  secret = "off (secrets)",
  tooLarge = "off (too large)",
  tooMany = "off (too many files)",
}

--- A few words for the status line, on the current buffer. They hold no `%`.
---@return string
function M.status()
  local status, buffer = server.status, vim.api.nvim_get_current_buf()
  local here = document.last_status(buffer)
  if config.is_paused() then
    return "attune: paused"
  elseif config.is_off_for(vim.bo.filetype) then
    return "attune: off"
  elseif not server.is_file(buffer) then
    return "attune: off (not a file)"
  elseif here and not here.suggests then
    return "attune: " .. (REASONS[here.reason] or "off")
  elseif status.phase ~= "idle" and server.client() and not server.serves(buffer) then
    return "attune: off (detached)"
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
  require("attune.macro").watch_recordings(group)
  for _, name in ipairs({ "next", "previous" }) do
    local key = config.current.keys[name]
    if key then
      vim.keymap.set("i", key, M[name], { desc = "attune: " .. name })
    end
  end
end

---@param group integer
local function enable_menu(group)
  if vim.fn.has("nvim-0.11") == 0 then
    return
  end
  vim.api.nvim_create_autocmd("CompleteDone", { group = group, callback = require("attune.menu").on_complete_done })
  if not vim.api.nvim_get_option_info2("completeopt", {}).was_set then
    -- By default a menu that opens by itself would also insert its first line.
    vim.opt.completeopt:append({ "menuone", "noselect" })
  end
end

---@param group integer
local function follow_buffers(group)
  ---@param events string[]
  ---@param action fun(buffer: integer)
  local function on(events, action)
    vim.api.nvim_create_autocmd(events, {
      group = group,
      callback = function(event)
        action(event.buf)
      end,
    })
  end
  -- Some files, such as `id_rsa`, have no 'filetype'.
  on({ "FileType", "BufWinEnter", "BufWritePost", "InsertEnter" }, server.attach)
  -- An edit can take a buffer over the size limit.
  on({ "BufEnter", "BufWritePost", "TextChanged", "InsertLeave" }, document.refresh)
  on({ "BufUnload" }, document.forget)
  vim.api.nvim_create_autocmd("TabEnter", { group = group, callback = document.refresh_visible })
  server.on_change = document.refresh_visible
end

---@param options? attune.Options
function M.setup(options)
  if vim.fn.has("nvim-0.10") == 0 then
    error("attune: Neovim 0.10 or later is needed", 0)
  end
  config.set(options or {})
  local group = vim.api.nvim_create_augroup("attune", { clear = true })
  follow_buffers(group)
  if config.current.display == "ghost" then
    enable_ghost_text(group)
  else
    enable_menu(group)
  end
  require("attune.commands").create()
  require("attune.compose").handle_code_actions()
  server.restart()
end

return M
