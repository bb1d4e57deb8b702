#!lua flags=allow-oom
-- Writes one shard of the serving view, if its stamp is still the one that the caller saw while it
-- held the lease. Returns false, having written nothing, if not.

local view = KEYS[1]
local seen, stamp, whole = ARGV[1], ARGV[2], ARGV[3]
local call = redis.call

if (call('HGET', view, 'stamp') or '') ~= seen then return false end

if whole == '1' then call('UNLINK', view) end
-- The other arguments are fields and their pages. An empty page deletes.
for at = 4, #ARGV, 2 do
  local field, page = ARGV[at], ARGV[at + 1]
  if page == '' then call('HDEL', view, field) else call('HSET', view, field, page) end
end
call('HSET', view, 'stamp', stamp)
return true
