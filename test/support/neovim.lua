-- Uses Neovim as a person would: open a file, type a lock, see the finding, apply its fix and save.
-- A second lock is fixed before the save, while the generated package is only in buffers.
local function await(what, holds)
  assert(vim.wait(120000, holds, 20), 'gave up waiting for ' .. what)
end

local function work()
  -- Neovim holds edits back for 150 ms. A person is slower than that, but this script is not.
  vim.lsp.config('argus', { flags = { debounce_text_changes = 0 } })
  vim.cmd.edit(vim.env.FILE)
  await('the finding in the saved code', function() return #vim.diagnostic.get(0) == 1 end)
  local line = vim.fn.search('return send') - 1
  vim.api.nvim_buf_set_lines(0, line, line, true, vim.split(vim.env.TYPED, '\n'))
  await('the finding', function() return #vim.diagnostic.get(0) == 2 end)
  local finding = vim.diagnostic.get(0)[1]

  for left = 1, 0, -1 do
    vim.fn.search('pg_advisory_lock')
    vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
    await('the finding to go', function() return #vim.diagnostic.get(0) == left end)
  end
  vim.cmd('silent wall')
  io.stdout:write(vim.json.encode({ code = finding.code, line = finding.lnum + 1, message = finding.message }))
end

local ok, failure = pcall(work)
if not ok then io.stderr:write(failure) end
vim.cmd(ok and 'quitall' or 'cquit')
