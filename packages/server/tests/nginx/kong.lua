-- Stands in for the functions of Kong's plugin kit that the plugin calls, each as Kong documents it.
return {
  request = {
    get_header = function(name) return ngx.req.get_headers()[name] end,
    get_raw_body = function()
      ngx.req.read_body()
      return ngx.req.get_body_data() or (not ngx.req.get_body_file() and "" or nil)
    end,
  },
  response = {
    exit = function(status, body, headers)
      ngx.status = status
      for name, value in pairs(headers) do ngx.header[name] = value end
      ngx.print(body)
      return ngx.exit(status)
    end,
  },
  service = { request = { clear_header = function(name) ngx.req.clear_header(name) end } },
  client = { get_consumer = function() end, get_forwarded_ip = function() return ngx.var.remote_addr end },
  log = { err = function(...) ngx.log(ngx.ERR, ...) end },
}
