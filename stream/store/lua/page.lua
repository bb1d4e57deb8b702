#!lua flags=no-writes,allow-oom
-- Returns a list's entries from ARGV[1] on: a few, and more until they pass ARGV[2] bytes.
-- Batches differ in size a thousandfold, so no fixed number of them would do.

local STEP = 8 -- even, since the entries come in pairs
local OVERHEAD = 256 -- an entry takes Redis about as long as this many bytes
local start, room, page = tonumber(ARGV[1]), tonumber(ARGV[2]), {}
repeat
  local some = redis.call('LRANGE', KEYS[1], start + #page, start + #page + STEP - 1)
  for _, entry in ipairs(some) do
    page[#page + 1], room = entry, room - #entry - OVERHEAD
  end
until #some < STEP or room <= 0
return page
