-- Uses Neovim as a person would: open a file, type a lock, see the finding, apply its fix and save.
local function await(what, holds)
  assert(vim.wait(300000, holds, 20), 'gave up waiting for ' .. what)
end

local function work()
  vim.cmd.edit(vim.env.FILE)
  await('the server', function() return #vim.lsp.get_clients({ bufnr = 0, name = 'argus' }) > 0 end)
  local line = vim.fn.search('return send') - 1
  vim.api.nvim_buf_set_lines(0, line, line, true, vim.split(vim.env.TYPED, '\n'))
  await('the finding', function() return #vim.diagnostic.get(0) > 0 end)
  local finding = vim.diagnostic.get(0)[1]

  vim.api.nvim_win_set_cursor(0, { finding.lnum + 1, finding.col })
  local tick = vim.b.changedtick
  vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
  await('the fix', function() return vim.b.changedtick > tick end)
  await('the finding to go', function() return #vim.diagnostic.get(0) == 0 end)
  vim.cmd('silent wall')
  io.stdout:write(vim.json.encode({ code = finding.code, line = finding.lnum + 1, message = finding.message }))
end

local ok, failure = pcall(work)
if not ok then io.stderr:write(failure) end
vim.cmd(ok and 'quitall' or 'cquit')
