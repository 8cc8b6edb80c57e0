-- Reads secrets, in a script so that a client set to read from replicas asks the primary.
-- KEYS: the secret of each peer
-- Returns each secret, or '' where it has expired.
local reply = {}
for i, key in ipairs(KEYS) do reply[i] = redis.call('GET', key) or '' end
return reply
