-- Forgets a peer.
-- KEYS: index, the peer's secret
-- ARGV: id
-- Returns 1.
redis.call('HDEL', KEYS[1], ARGV[1])
redis.call('DEL', KEYS[2])
return 1
