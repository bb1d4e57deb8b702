#!lua flags=allow-oom
-- Ends sealing a shard: puts the new blocks in place of the frozen counts and the old blocks.
-- Returns false, having written nothing, if another seal has begun or Redis has lost this one.

local state, frozen, frozen_seen, blocks, forgotten = unpack(KEYS, 1, 5)
local token, forgets, components, sealed_bytes = unpack(ARGV, 1, 4)
local call = redis.call

if call('HGET', state, 'sealer') ~= token then return false end

-- Each interval has two keys and four arguments. An empty value deletes.
local function put(key, value)
  if value == '' then call('UNLINK', key) else call('SET', key, value) end
end
for change = 0, (#KEYS - 5) / 2 - 1 do
  local interval, entry, block, ids = unpack(ARGV, 5 + 4 * change, 8 + 4 * change)
  if entry == '' then
    call('HDEL', blocks, interval)
    call('HSET', state, 'dropped', 1)
  else
    call('HSET', blocks, interval, entry)
  end
  put(KEYS[6 + 2 * change], block)
  put(KEYS[7 + 2 * change], ids)
end

local oldest = tonumber(call('HGET', state, 'oldest')) or 0
local markers = call('HGETALL', forgotten)
for at = 1, #markers, 2 do
  if tonumber(markers[at + 1]) < oldest then call('HDEL', forgotten, markers[at]) end
end

call('UNLINK', frozen, frozen_seen)
call('HDEL', state, 'sealer')
call('HSET', state, 'sealed', token, 'purged', forgets)
call('HSET', state, 'components', components, 'sealed_bytes', sealed_bytes)
return true
