-- The one server process that all buffers share, since each process holds a copy of the model.
local config = require("attune.config")

local M = {}

local ROOT_MARKERS = { ".git", ".hg", ".jj", ".svn" }
local MAX_CRASHES = 5

---@class attune.Status
---@field phase "idle"|"loading"|"learning"|"ready"|"fault"
---@field message string
---@field percent? integer
---@field device? "cpu"|"webgpu"|"cuda" Where the model runs, once it is loaded.
---@field warning? string Why it has left a GPU.

---@type attune.Status
M.status = { phase = "idle", message = "" }

---@type integer?
local client_id
local crashes = 0
--- Each project root, and whether the running server knows of it.
---@type table<string, boolean>
local roots = {}
--- The 'filetype' with which each buffer was opened on the server.
---@type table<integer, string>
local opened_as = {}

--- Called when the server has a new buffer, a new status or new settings.
---@type fun()
M.on_change = function() end

--- Has status lines redrawn.
function M.announce()
  vim.api.nvim_exec_autocmds("User", { pattern = "AttuneStatus", data = M.status, modeline = false })
  vim.cmd("redrawstatus!")
end

---@param status attune.Status
local function set_status(status)
  M.status = status
  M.announce()
  M.on_change()
end

---@param message string
local function fail(message)
  if M.status.message ~= message then
    vim.notify("attune: " .. message, vim.log.levels.WARN)
  end
  set_status({ phase = "fault", message = message })
end

---@return vim.lsp.Client?
function M.client()
  return client_id and vim.lsp.get_client_by_id(client_id)
end

--- Calls a method of the client, if one is running. Before Neovim 0.11 they take no `self`.
---@param method "request"|"notify"|"cancel_request"|"stop"
---@return any, any
function M.call(method, ...)
  local client = M.client() --[[@as table<string, function>?]]
  if not client then
    return false, nil
  elseif vim.fn.has("nvim-0.11") == 1 then
    return client[method](client, ...)
  end
  return client[method](...)
end

--- Sends a request, and shows the user its error if it fails.
---@param method string
---@param params table
---@param on_result? fun(result: any)
function M.request(method, params, on_result)
  M.call("request", method, params, function(problem, result)
    if problem then
      vim.notify("attune: " .. problem.message, vim.log.levels.WARN)
    elseif on_result then
      on_result(result)
    end
  end, 0)
end

--- As `request`, for one that may take seconds. The command line says what is going on meanwhile.
---@param activity string
---@param method string
---@param params table
---@param on_result fun(result: any)
function M.request_slow(activity, method, params, on_result)
  vim.api.nvim_echo({ { "attune: " .. activity } }, false, {})
  M.request(method, params, function(result)
    vim.api.nvim_echo({ { "" } }, false, {})
    on_result(result)
  end)
end

---@param buffer integer
---@return boolean
function M.serves(buffer)
  local client = M.client()
  return client ~= nil and client.initialized == true and vim.lsp.buf_is_attached(buffer, client.id)
end

---@param buffer integer
---@return boolean
function M.is_file(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return vim.bo[buffer].buftype == "" and name ~= "" and not name:find("^%a[%w+.-]+://")
end

--- Why no request can be sent, and the way out. Nil if one can.
---@return string?
function M.why_not_running()
  local client = M.client()
  if client then
    return not client.initialized and "the server is still starting; try again in a moment" or nil
  elseif M.status.phase == "fault" then
    return M.status.message
  end
  return "the server is not running; open a file, or use `:Attune restart`"
end

--- Why the server does not have a buffer, and the way out. Nil if it has.
---@param buffer integer
---@return string?
function M.why_not_served(buffer)
  if M.serves(buffer) then
    return nil
  elseif not M.is_file(buffer) then
    return "this buffer is not a file; open one, or give it a name with `:write {name}`"
  end
  return M.why_not_running() or "this buffer is detached from the server; `:Attune restart` attaches it"
end

---@param buffer integer
---@return lsp.TextDocumentIdentifier
function M.document(buffer)
  return vim.lsp.util.make_text_document_params(buffer)
end

---@return lsp.TextDocumentPositionParams
function M.cursor()
  return vim.lsp.util.make_position_params(0, assert(M.client()).offset_encoding)
end

local function announce_roots()
  local added = {}
  for root, known in pairs(roots) do
    if not known then
      table.insert(added, { uri = vim.uri_from_fname(root), name = root })
      roots[root] = true
    end
  end
  if #added > 0 then
    M.call("notify", "workspace/didChangeWorkspaceFolders", { event = { added = added, removed = {} } })
  end
end

---@return { attune: table<string, any> }
local function settings()
  return { attune = vim.tbl_extend("force", vim.empty_dict(), config.current.settings) }
end

function M.send_settings()
  M.call("notify", "workspace/didChangeConfiguration", { settings = settings() })
  set_status(M.status)
end

--- Done just before `initialize`, because Neovim merges its own capabilities into any that a config gives.
---@param params lsp.InitializeParams
local function declare_capabilities(params)
  local all = params.capabilities
  -- With UTF-8 the protocol's columns are Neovim's own.
  all.general = { positionEncodings = { "utf-8" } }
  -- The server offers a menu only to a client that has no inline completion.
  all.textDocument.inlineCompletion = config.current.display == "ghost" and { dynamicRegistration = false } or nil
  if config.current.display == "ghost" then
    -- Otherwise the server guesses from edits what was accepted, and would count a redo too.
    all.experimental = vim.tbl_extend("force", all.experimental or {}, { attuneReportsUse = true })
  end
end

---@param code integer
---@param signal integer
---@param id integer
local function on_exit(code, signal, id)
  if id == client_id and vim.v.exiting == vim.NIL then
    client_id = nil
    if code == 0 and signal == 0 then
      set_status({ phase = "idle", message = "" })
    else
      crashes = crashes + 1
      local what = crashes < MAX_CRASHES and "stopped" or ("has crashed %d times, and stays off"):format(crashes)
      local message = "the server %s (code %d, signal %d); `:Attune restart` starts it, and `:Attune log` may say why"
      -- Neovim itself tells the user.
      set_status({ phase = "fault", message = message:format(what, code, signal) })
    end
  end
end

---@param buffer integer
local function start(buffer)
  local program = vim.fn.exepath(config.current.program)
  if program == "" then
    fail(("`%s` was not found; see :help attune-install"):format(config.current.program))
    return
  end
  roots = vim.tbl_map(function()
    return false
  end, roots)
  set_status({ phase = "idle", message = "" })
  client_id = vim.lsp.start({
    name = "attune",
    cmd = { program, "serve" },
    before_init = declare_capabilities,
    offset_encoding = "utf-8",
    init_options = settings(),
    flags = { debounce_text_changes = 0 },
    handlers = {
      ["attune/status"] = function(_, status, context)
        if context.client_id == client_id then
          status.percent = tonumber(status.percent)
          status.device = status.device ~= vim.NIL and status.device or nil
          status.warning = status.warning ~= "" and status.warning or nil
          set_status(status)
        end
      end,
    },
    on_init = function(client)
      -- Otherwise |vim.lsp.inline_completion|, if it is on for another server, would show each line a second time.
      client.server_capabilities.inlineCompletionProvider = nil
      announce_roots()
    end,
    on_attach = function(client, attached)
      if config.current.display == "menu" and vim.lsp.completion then
        vim.lsp.completion.enable(true, client.id, attached, { autotrigger = true })
      end
      opened_as[attached] = vim.bo[attached].filetype
      -- The buffer does not count as attached until this has returned.
      vim.schedule(M.on_change)
    end,
    on_exit = vim.schedule_wrap(on_exit),
  }, {
    bufnr = buffer,
    reuse_client = function()
      return false
    end,
  })
end

--- Serves a buffer if it holds a file, and starts the server if none is running.
---@param buffer integer
function M.attach(buffer)
  if M.serves(buffer) and opened_as[buffer] ~= vim.bo[buffer].filetype then
    -- The server is told a document's language only when it is opened.
    vim.lsp.buf_detach_client(buffer, client_id --[[@as integer]])
  end
  local name, client = vim.api.nvim_buf_get_name(buffer), M.client()
  if not M.is_file(buffer) or crashes >= MAX_CRASHES or (client and vim.lsp.buf_is_attached(buffer, client.id)) then
    return
  end
  local cwd = vim.fs.normalize(vim.fn.getcwd())
  local in_cwd = cwd ~= vim.fs.normalize("~") and vim.startswith(vim.fs.normalize(name), cwd .. "/")
  local root = vim.fs.root(buffer, ROOT_MARKERS) or (in_cwd and cwd)
  if root then
    roots[root] = roots[root] or false
  end
  if not client then
    start(buffer)
    return
  end
  if client.initialized then
    announce_roots()
  end
  vim.lsp.buf_attach_client(buffer, client.id)
end

--- Stops any running server, and starts one for the loaded buffers.
function M.restart()
  M.call("stop")
  client_id, crashes = nil, 0
  set_status({ phase = "idle", message = "" })
  vim.iter(vim.api.nvim_list_bufs()):filter(vim.api.nvim_buf_is_loaded):each(M.attach)
end

return M
