#!lua flags=allow-oom
-- Brings one shard from format 1 to format 2, in one step. Does nothing if it is there already.
-- The counts need no rewriting: read as format 2, they are all of their interval's first second.

local old_state, state = unpack(KEYS)
local call = redis.call

local found = call('TYPE', old_state).ok
if found == 'string' then return end
if found == 'hash' then
  call('RENAME', old_state, state)
  -- As after a seal, so that readers can tell this shard from an empty one.
  call('HSET', state, 'sealed', ARGV[1])
end

-- Format 1's scripts all need a hash here, so a process that still runs them can change no count.
call('SET', old_state, 'moved by format 2')
