-- Vacates the lease for its holder, and wakes the other peers.
-- KEYS: lease, whose name is also the channel
-- ARGV: token
-- Returns 1.
if redis.call('GET', KEYS[1]) == ARGV[1] then
  redis.call('DEL', KEYS[1])
  redis.pcall('PUBLISH', KEYS[1], '') -- only a hint, which an ACL may deny
end
return 1
