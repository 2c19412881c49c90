-- Stands in for lua-resty-http, which Kong ships and Debian does not.
local client = { set_timeout = function() end }

function client:request_uri(url, options)
  local host, port, path = url:match("^http://([^:]+):(%d+)(.*)$")
  local socket = ngx.socket.tcp()
  local ok, err = socket:connect(host, tonumber(port))
  if not ok then return nil, err end
  local lines = { options.method .. " " .. path .. " HTTP/1.0", "Host: " .. host, "Content-Length: " .. #options.body }
  for name, value in pairs(options.headers) do table.insert(lines, name .. ": " .. value) end
  socket:send(table.concat(lines, "\r\n") .. "\r\n\r\n" .. options.body)
  local status, body = socket:receive("*a"):match("^HTTP/1.%d (%d+).-\r\n\r\n(.*)$")
  return { status = tonumber(status), body = body }
end

return { new = function() return client end }
