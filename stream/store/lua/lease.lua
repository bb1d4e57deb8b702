#!lua flags=allow-oom
-- Takes, renews or gives up the leader's lease, and saves the holder's progress.
-- Returns false, having written nothing, if the caller does not hold the lease.

local lease, progress = KEYS[1], KEYS[2]
local action, holder, milliseconds, saved = unpack(ARGV)

local current = redis.call('GET', lease)
if current ~= holder and (current or action ~= 'take') then return false end

if action == 'release' then
  redis.call('DEL', lease)
else
  redis.call('SET', lease, holder, 'PX', milliseconds)
end
if saved ~= '' then redis.call('SET', progress, saved) end
return true
