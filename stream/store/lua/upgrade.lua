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

  -- Format 1 kept the newest times without their users, so each gets a user of its own.
  local witnesses = {}
  for time in (call('HGET', state, 'newest') or ''):gmatch('%S+') do
    table.insert(witnesses, 1, struct.pack('<dI4', tonumber(time), 10 * ARGV[2] + #witnesses))
  end
  call('HSET', state, 'witnesses', table.concat(witnesses))
  call('HDEL', state, 'newest')
end

-- Format 1's scripts all need a hash here, so a process that still runs them can change no count.
call('SET', old_state, 'moved by format 2')
