#!lua flags=allow-oom
-- Starts sealing a shard: sets its live counts and ids aside, so that counting can go on.
-- Returns the shard as it stood at that moment.

local state, live, seen, frozen, frozen_seen, blocks, forgotten, hidden = unpack(KEYS)
local token, oldest = ARGV[1], tonumber(ARGV[2])
local call = redis.call

-- What an interrupted seal set aside has to be sealed first.
local leftover = call('EXISTS', frozen) == 1
if not leftover then
  if call('EXISTS', live) == 1 then call('RENAME', live, frozen) end
  if call('EXISTS', seen) == 1 then call('RENAME', seen, frozen_seen) end
  call('HDEL', state, 'live_bytes')
end

-- The token lets only the latest sealer swap.
call('HSET', state, 'sealer', token)
if oldest > (tonumber(call('HGET', state, 'oldest')) or 0) then
  call('HSET', state, 'oldest', ARGV[2])
end

return {
  leftover and 1 or 0, call('LLEN', frozen),
  call('HGETALL', state), call('HGETALL', blocks), call('HGETALL', forgotten), call('HGETALL', hidden),
}
