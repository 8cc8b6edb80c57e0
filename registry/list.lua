-- Reads the index.
-- KEYS: index, working clock
-- Returns id and line of each peer, then the time and the working clock (ms).
local time = redis.call('TIME')
local reply = redis.call('HGETALL', KEYS[1])
reply[#reply + 1] = tostring(time[1] * 1000 + math.floor(time[2] / 1000))
reply[#reply + 1] = redis.call('HGET', KEYS[2], 'working') or '0'
return reply
