-- Reads the lease, in a script so that a client set to read from replicas asks the primary.
-- KEYS: lease
-- Returns the holder's token, or ''.
return redis.call('GET', KEYS[1]) or ''
