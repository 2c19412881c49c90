-- Lets an MCP tool call through only if `stalwart serve` admits it: on its receipt, or else by a check in full.
local cjson = require "cjson.safe"
local http = require "resty.http"

-- After authentication and rate limits (900 and up) and the transformers (800), so it sees what the server will.
local Stalwart = { PRIORITY = 700, VERSION = "0.1.0" }

local RECEIPT = "Stalwart-Receipt"

local function stop(status, id, message)
  local answer = { jsonrpc = "2.0", id = id or cjson.null, error = { code = -32001, message = message } }
  return kong.response.exit(status, cjson.encode(answer), { ["Content-Type"] = "application/json" })
end

-- Parsers differ on batches, repeated keys and letter case, so whatever could be read as a call goes to the router.
local function may_be_call(body)
  local plain = body:gsub("\\u00(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end):gsub("\\/", "/")
  return plain:lower():find('"tools/call"', 1, true) ~= nil
end

local function ask(conf, path, question)
  local client = http.new()
  client:set_timeout(conf.timeout)
  local response, err = client:request_uri(conf.router_url:gsub("/$", "") .. path, {
    method = "POST",
    body = cjson.encode(question),
    headers = { ["Authorization"] = "Bearer " .. conf.api_token, ["Content-Type"] = "application/json" },
  })
  local answer = response and cjson.decode(response.body)
  if type(answer) ~= "table" or response.status == 401 or response.status > 413 then
    kong.log.err("the router gave no answer: ", err or response.status)
    return nil
  end
  return response.status, answer
end

function Stalwart:access(conf)
  local body = kong.request.get_raw_body()
  if not body then
    return stop(413, nil, "The request is larger than client_body_buffer_size, so it cannot be checked.")
  elseif body == "" then
    return
  end
  local message = not kong.request.get_header("Content-Encoding") and cjson.decode(body)
  if type(message) ~= "table" then
    return stop(400, nil, "The request must be plain JSON.")
  elseif not may_be_call(body) then
    return
  end

  -- The router gets the text as it came, since cjson would round its numbers.
  local receipt, status, answer = kong.request.get_header(RECEIPT)
  if receipt then
    kong.service.request.clear_header(RECEIPT)
    status, answer = ask(conf, "/v1/tool-receipts", { receipt = receipt, mcp = body })
  else
    -- The caller does not choose its session, or a new one would reset its limits.
    local consumer = kong.client.get_consumer()
    local who = "kong:" .. (consumer and consumer.id or kong.client.get_forwarded_ip())
    local conversation = { id = who, agent = conf.agent, user = who }
    status, answer = ask(conf, "/v1/tool-checks", { conversation = conversation, mcp = body })
  end
  if not status then
    return stop(503, message.id, "The call could not be checked, so it did not run.")
  elseif status ~= 200 or not (receipt and answer.decision_id or answer.decision == "allow") then
    return stop(403, message.id, answer.reason or answer.message)
  end
end

return Stalwart
