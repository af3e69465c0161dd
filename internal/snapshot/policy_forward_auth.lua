-- Asks a checker whether a request may pass. The route's metadata holds the settings.

local FILTER = "controlplane.forward_auth"
local TIMEOUT_MS = 5000

local function set_of(names)
  local set = {}
  for _, name in ipairs(names) do
    set[name] = true
  end
  return set
end

local FRAMING = set_of({
  "connection", "content-length", "expect", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
})
local CREDENTIALS = set_of({"authorization", "cookie"})

local function starts_with(text, start)
  return text:sub(1, #start) == start
end

local function belongs_to_hop(name)
  return FRAMING[name] or starts_with(name, ":") or starts_with(name, "x-envoy-") or starts_with(name, "x-controlplane-")
end

-- A checker takes these for the proxy's word.
local function describes_request(name)
  return name == "forwarded" or name == "x-real-ip" or starts_with(name, "x-forwarded-") or starts_with(name, "x-original-")
end

-- Many servers read Remote_User as Remote-User.
local function with_dashes(name)
  return (name:gsub("_", "-"))
end

-- Envoy gives a repeated header as a list, and a single one as text.
local function values_of(header)
  return type(header) == "table" and header or {header}
end

local function client_ip(handle)
  local address = handle:streamInfo():downstreamRemoteAddress()
  return address:match("^%[(.*)%]:%d+$") or address:match("^(.*):%d+$")
end

local function check_request(handle, settings)
  local headers = handle:headers()
  local check = {}
  for name, value in pairs(headers) do
    local plain = with_dashes(name)
    local is_forged = describes_request(plain) or (settings.is_copied[plain] and not CREDENTIALS[name])
    if not belongs_to_hop(plain) and not is_forged then
      check[name] = check[name] or {}
      table.insert(check[name], value)
    end
  end

  local scheme = headers:get("x-forwarded-proto")
  check[":method"] = "GET"
  check[":authority"] = settings.authority
  check[":path"] = settings.target
  check["x-forwarded-method"] = headers:get(":method")
  check["x-forwarded-proto"] = scheme
  check["x-forwarded-host"] = headers:get(":authority")
  check["x-forwarded-uri"] = headers:get(":path")
  check["x-forwarded-for"] = client_ip(handle)
  check["x-real-ip"] = client_ip(handle)
  check["x-original-method"] = headers:get(":method")
  check["x-original-url"] = scheme .. "://" .. headers:get(":authority") .. headers:get(":path")
  -- A checker may close an idle connection just as a check is sent on it.
  check["x-envoy-retry-on"] = "reset,connect-failure"
  return check
end

local function admit(handle, settings, reply)
  local headers = handle:headers()
  local forged = {}
  for name in pairs(headers) do
    if settings.is_copied[with_dashes(name)] then
      table.insert(forged, name)
    end
  end
  for _, name in ipairs(forged) do
    headers:remove(name)
  end

  for _, name in ipairs(settings.copy_headers) do
    for _, value in ipairs(values_of(reply[name])) do
      headers:add(name, value)
    end
  end
  if reply["set-cookie"] then
    handle:streamInfo():dynamicMetadata():set(FILTER, "cookies", values_of(reply["set-cookie"]))
  end
end

-- Envoy's own objects are no longer valid after a call, so this copies the settings.
local function read_settings(handle)
  local metadata = handle:metadata()
  local settings = {is_copied = {}}
  for _, key in ipairs({"cluster", "authority", "target", "copy_headers", "for_probe"}) do
    settings[key] = metadata:get(key)
  end
  for _, name in ipairs(settings.copy_headers) do
    settings.is_copied[with_dashes(name)] = true
  end
  return settings
end

-- Returns true if the request may pass, and else false with the reply for the client.
local function ask(handle)
  local settings = read_settings(handle)
  local options = {timeout_ms = TIMEOUT_MS, return_duplicate_headers = true, send_xff = false}
  local reply, body = handle:httpCall(settings.cluster, check_request(handle, settings), "", options)
  local status = tonumber(reply[":status"])
  -- A probe has no session. It needs an answer of any kind, because without one no user passes either.
  if settings.for_probe then
    return status < 500, {[":status"] = "503", ["x-controlplane-checker"] = "down"}
  end
  if status >= 200 and status < 300 then
    admit(handle, settings, reply)
    return true
  end
  if status >= 500 then
    return false
  end

  local refusal = {[":status"] = reply[":status"]}
  for name, value in pairs(reply) do
    if not belongs_to_hop(name) then
      refusal[name] = value
    end
  end
  return false, refusal, body
end

-- Envoy lets a request pass when a script fails, so every step that can fail runs under pcall.
function envoy_on_request(handle)
  local ran, passes, refusal, body = pcall(ask, handle)
  if ran and passes then
    return
  end
  if not ran then
    handle:logErr("forward_auth: " .. tostring(passes))
  end
  if refusal then
    pcall(handle.respond, handle, refusal, body or "")
  end
  handle:respond({[":status"] = "503", ["content-type"] = "text/plain"}, "The access check failed.\n")
end

-- A checker that renews a session sets its cookie on a request that passes.
function envoy_on_response(handle)
  local kept = handle:streamInfo():dynamicMetadata():get(FILTER)
  for _, cookie in ipairs(kept and kept.cookies or {}) do
    handle:headers():add("set-cookie", cookie)
  end
end
