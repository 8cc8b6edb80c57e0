-- Runs one store.Batch: conditions, then writes, then reads.
-- KEYS: meta, lease, inbox, receipt, then every key that a step names
-- ARGV: one MessagePack array. It starts with format, lease token, head, previous head, receipt TTL (ms, 0 for none),
--       earliest time (ms) and inbox limit. Three arrays follow, for checks, writes and reads.
--       A step is an array of its operation, the position of its key, and its arguments.
-- Returns one MessagePack array: status, seconds, microseconds, then one array per read or, for a conflict,
--       one of key position and field. One packed value each way costs far less than an argument per field.
local call, unpack, sub = redis.call, unpack, string.sub
local format, lease, head, after, receiptTTL, notBefore, inboxLimit, checks, writes, reads = unpack(cmsgpack.unpack(ARGV[1]))
local META, LEASE, INBOX, RECEIPT = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function reply(status, ...) return cmsgpack.pack({status, time[1], time[2], ...}) end

local meta = call('HMGET', META, 'format', 'head')
if (tonumber(meta[1]) or 0) > format then return reply('newer') end

-- unpack fails at 8,000 values, so a long list takes several calls. The size is even, to keep pairs whole.
local CHUNK = 4000

local function write(op, key, list, first)
  for i = first, #list, CHUNK do call(op, key, unpack(list, i, math.min(#list, i + CHUNK - 1))) end
end

local function get(key, list, first)
  local values = {}
  for i = first, #list, CHUNK do
    local part = call('HMGET', key, unpack(list, i, math.min(#list, i + CHUNK - 1)))
    if i == first then
      values = part
    else
      for j, value in ipairs(part) do values[i - first + j] = value end
    end
  end
  return values
end

local function conflicts()
  local found = {}
  for _, step in ipairs(checks) do
    local fields = {}
    for i = 3, #step, 2 do fields[(i - 1) / 2] = step[i] end
    for i, value in ipairs(get(KEYS[step[2]], fields, 1)) do
      local stored, prefix = value or '', step[2 * i + 2]
      if (stored == '') ~= (prefix == '') or sub(stored, 1, #prefix) ~= prefix then
        found[#found + 1] = tostring(step[2])
        found[#found + 1] = fields[i]
      end
    end
  end
  return found
end

local repeated = (head ~= '' and meta[2] == head) or (receiptTTL > 0 and call('EXISTS', RECEIPT) == 1)
if not repeated then
  if lease ~= '' and call('GET', LEASE) ~= lease then return reply('fenced') end
  if after ~= '' and meta[2] ~= after then return reply('unchained') end
  if now < notBefore then return reply('early') end
  if inboxLimit > 0 and call('XLEN', INBOX) >= inboxLimit then return reply('full') end
  local found = conflicts()
  if #found > 0 then return reply('conflicted', found) end

  -- A full Redis refuses only a script's first write, and only one that can take memory. This makes it all or nothing.
  if #writes > 0 or head ~= '' then call('HSET', META, 'format', format) end
  if head ~= '' then call('HSET', META, 'head', head) end
  if receiptTTL > 0 then call('SET', RECEIPT, '', 'PX', receiptTTL) end
  local posted = false
  for _, step in ipairs(writes) do
    local op, key = step[1], KEYS[step[2]]
    if op == 'XTRIM' then
      call(op, key, 'MINID', step[3])
    elseif op == 'XADD' then
      call(op, key, '*', 'n', step[3])
      posted = true
    elseif op == 'SCATTER' then -- one member for each of a run of keys
      local offset = step[2] - 3
      for i = 3, #step do call('ZADD', KEYS[offset + i], '0', step[i]) end
    elseif op == 'UNLINK' then
      call(op, key)
    else
      write(op, key, step, 3)
    end
  end
  if posted then redis.pcall('PUBLISH', INBOX, '') end -- only a hint, which an ACL may deny
end

local function claim(key, step)
  local mark = 'c' .. step[3] .. string.format('%013.0f', now)
  local values, taken, n = get(key, step, 4), {}, 0
  for i, value in ipairs(values) do
    if value and sub(value, 1, 1) == 'o' then
      values[i] = mark .. sub(value, 2)
      taken[n + 1], taken[n + 2], n = step[i + 3], values[i], n + 2
    end
  end
  write('HSET', key, taken, 1)
  return values
end

local function notes(key, step)
  local values = {}
  for i, entry in ipairs(call('XRANGE', key, step[3], '+', 'COUNT', step[4]) or {}) do
    values[2 * i - 1], values[2 * i] = entry[1], entry[2][2]
  end
  return values
end

local result = {'applied', time[1], time[2]}
for i, step in ipairs(reads) do
  local op, key = step[1], KEYS[step[2]]
  if op == 'CLAIM' then
    result[3 + i] = claim(key, step)
  elseif op == 'HMGET' then
    result[3 + i] = get(key, step, 3)
  elseif op == 'XRANGE' then
    result[3 + i] = notes(key, step)
  else
    result[3 + i] = call(op, key, unpack(step, 3))
  end
end
return cmsgpack.pack(result)
