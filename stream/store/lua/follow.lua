#!lua flags=no-writes,allow-oom
-- Tells a reader how one shard stands, with the increments of its batches from number ARGV[2] on.
-- Between two seals the frozen list and then the live one only grow, so a number keeps its batch.
-- ARGV[1] is the seal that the reader has: '' asks for the manifest too, and any other gets no batch.

local state, frozen, live, blocks = unpack(KEYS)
local known, number, room = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local call = redis.call
local STEP = 4
local OVERHEAD = 256 -- a batch takes Redis about as long as this many bytes

local fields = call('HMGET', state, 'sealed', 'checksum', 'control', 'forgets', 'hides')
for index = 1, 5 do fields[index] = fields[index] or '0' end
local in_frozen = call('LLEN', frozen) / 2
local batches, page = in_frozen + call('LLEN', live) / 2, {}

while (known == '' or known == fields[1]) and number < batches and room > 0 do
  local list, at = frozen, number
  if number >= in_frozen then list, at = live, number - in_frozen end
  local some = call('LRANGE', list, 2 * at, 2 * (at + STEP) - 1)
  for index = 1, #some, 2 do
    page[#page + 1], number, room = some[index], number + 1, room - #some[index] - OVERHEAD
  end
end

local manifest = known == '' and call('HGETALL', blocks) or {}
return {fields[1], fields[2], table.concat(fields, ' ', 3), batches, page, manifest}
