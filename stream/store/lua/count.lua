#!lua
-- Counts one shard's part of a batch and moves its marks, in one step.
-- Returns false, having written nothing, if a mark is not the one expected.
-- counting.py packs the arguments. Redis refuses the script before it starts if memory is full.

local state, live, seen, frozen_seen, forgotten, hidden = unpack(KEYS, 1, 6)
local SEALED_IDS = 7 -- KEYS from here on are the sealed ids of the batch's intervals
local header, controls, events, increments = cjson.decode(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
local call, read = redis.call, struct.unpack
local WITNESSES, WITNESSES_OF_A_USER = 40, 20 -- as in timeline/witnesses.py
local EVENT_BYTES, USER_AT, TIME_AT, RUN_AT = 45, 21, 29, 37
local GROUP = 1000 -- well within the 8,000 values that Lua can unpack

local function number(field)
  return tonumber(call('HGET', state, field)) or 0
end

local function forgotten_through(user)
  return tonumber(call('HGET', forgotten, user)) or -1
end

-- 1. Check the marks. This alone makes crashes, retries, zombies and rollbacks harmless.
for field, move in pairs(header.marks) do
  if (call('HGET', state, field) or '') ~= move[1] then return false end
end

local tally = {counted = 0, duplicate = 0, expired = 0, forgotten = 0, forgets = 0, hides = 0}
local oldest = number('oldest')

-- 2. Apply the controls. Their order does not matter: the latest time wins.
for at = 1, #controls, 21 do
  local action, target, time, interval = read('<c1c8dI4', controls, at)
  if action == 'f' then
    if interval >= oldest and interval > forgotten_through(target) then
      call('HSET', forgotten, target, interval)
      tally.forgets = tally.forgets + 1
    end
  else
    local before = call('HGET', hidden, target)
    local since = before and read('<d', before, 2) or -1
    if time > since or (time == since and action == 'h' and before:sub(1, 1) ~= 'h') then
      call('HSET', hidden, target, struct.pack('<c1d', action, time))
      tally.hides = tally.hides + 1
    end
  end
end

-- 3. Find the events that count.
local any_forgotten = call('EXISTS', forgotten) == 1
local any_frozen = call('EXISTS', frozen_seen) == 1
local bucket_counts = {}

-- blocks.py describes the layout.
local function is_sealed(id, key)
  local buckets = bucket_counts[key]
  if not buckets then
    local head = call('GETRANGE', key, 0, 3)
    buckets = #head == 4 and read('<I4', head) or 0
    bucket_counts[key] = buckets
  end
  if buckets == 0 then return false end
  local entry = 4 + 4 * (read('<I4', id) % buckets)
  local from, to = read('<I4I4', call('GETRANGE', key, entry, entry + 7))
  return to > from and call('GETRANGE', key, from, to - 1):find(id:sub(1, 8), 1, true)
end

-- A call costs Redis several times more than an argument, so ids go in groups.
local function nonmembers(key, ids)
  local others, size = {}, 0
  if #ids == 0 then return others end
  for index, member in ipairs(call('SMISMEMBER', key, unpack(ids))) do
    if member == 0 then
      size = size + 1
      others[size] = ids[index]
    end
  end
  return others
end

local places, counted, new_ids = {}, 0, {}

for first = 1, #events, GROUP * EVENT_BYTES do
  local ids, place_of, size = {}, {}, 0
  for at = first, math.min(first + GROUP * EVENT_BYTES - 1, #events), EVENT_BYTES do
    local id, interval, key, has_id = read('<c12I4I4B', events, at)
    if interval < oldest then
      tally.expired = tally.expired + 1
    elseif any_forgotten and interval <= forgotten_through(read('c8', events, at + USER_AT)) then
      tally.forgotten = tally.forgotten + 1
    elseif has_id == 0 then
      counted = counted + 1
      places[counted] = at
    elseif place_of[id] or is_sealed(id, KEYS[SEALED_IDS + key]) then
      tally.duplicate = tally.duplicate + 1
    else
      size = size + 1
      ids[size], place_of[id] = id, at
    end
  end
  ids = nonmembers(seen, any_frozen and nonmembers(frozen_seen, ids) or ids)
  tally.duplicate = tally.duplicate + size - #ids
  if #ids > 0 then call('SADD', seen, unpack(ids)) end
  for index = 1, #ids do places[counted + index] = place_of[ids[index]] end
  counted, new_ids[#new_ids + 1] = counted + #ids, table.concat(ids)
end
tally.counted = counted

-- 4. Append their increments and ids. Sealing adds them up, several times faster than a hash would.
if counted * EVENT_BYTES < #events then
  local runs = {}
  for index = 1, counted do
    local from, to = read('<I4I4', events, places[index] + RUN_AT)
    runs[index] = increments:sub(from + 1, to)
  end
  increments = table.concat(runs)
end
if counted > 0 then
  local ids = table.concat(new_ids)
  call('RPUSH', live, increments, ids)
  tally.live_bytes = #increments + #ids
  -- By this sum a reader of the list can tell that Redis still has the batches that it read.
  local digest = tonumber(redis.sha1hex(increments):sub(1, 12), 16)
  call('HSET', state, 'checksum', string.format('%d', (number('checksum') + digest) % 2 ^ 48))
end

-- 5. Keep the newest events counted, for the clock: each as its time and half its user's digest.
if counted > 0 then
  local kept, times, users, size = call('HGET', state, 'witnesses') or '', {}, {}, 0
  -- An event is a witness if it is newer than `floor`, and than its user's own floor.
  local floor, floors, shares = -1, {}, {}
  local function admit(time, user)
    local place = size + 1
    while place > 1 and times[place - 1] < time do
      times[place], users[place], place = times[place - 1], users[place - 1], place - 1
    end
    times[place], users[place], shares[user], size = time, user, (shares[user] or 0) + 1, size + 1
    if shares[user] > WITNESSES_OF_A_USER or size > WITNESSES then
      local oldest = size
      while shares[user] > WITNESSES_OF_A_USER and users[oldest] ~= user do oldest = oldest - 1 end
      local owner = table.remove(users, oldest)
      floors[owner], shares[owner], size = table.remove(times, oldest), shares[owner] - 1, size - 1
    end
    if size == WITNESSES then floor = times[size] end
  end
  -- Newest first, as events mostly come in time order: all but the first few then fail at once.
  for index = counted, 1, -1 do
    local time = read('<d', events, places[index] + TIME_AT)
    if time > floor then
      local user = read('<I4', events, places[index] + USER_AT + 4)
      if time > (floors[user] or -1) then admit(time, user) end
    end
  end
  for at = 1, #kept, 12 do
    local time, user = read('<dI4', kept, at)
    if time <= floor then break end
    admit(time, user)
  end
  for index = 1, size do times[index] = struct.pack('<dI4', times[index], users[index]) end
  call('HSET', state, 'witnesses', table.concat(times))
end

-- 6. Move the counters and the marks.
for _, amounts in ipairs({tally, header.add}) do
  for field, amount in pairs(amounts) do
    if amount > 0 then call('HINCRBY', state, field, string.format('%d', amount)) end
  end
end
for field, time in pairs(header.latest) do
  if time > number(field) then call('HSET', state, field, time) end
end
for field, move in pairs(header.marks) do
  if move[1] ~= move[2] then call('HSET', state, field, move[2]) end
end
return {tally.counted, tally.expired}
