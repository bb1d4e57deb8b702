#!lua
-- Counts one shard's part of a batch and moves its marks, in one step.
-- Returns false, having written nothing, if a mark is not the one expected.
-- packing.py describes the arguments. Redis refuses the script before it starts if memory is full.

local state, live, seen, frozen_seen, forgotten, hidden = unpack(KEYS, 1, 6)
local SEALED_IDS = 6 -- the KEYS after this one are the sealed ids, for each run of events with ids
local header = cjson.decode(ARGV[1])
local controls, events, ids, increments = unpack(ARGV, 2)
local call, read = redis.call, struct.unpack
local WITNESSES, WITNESSES_OF_A_USER = 40, 20 -- as in timeline/witnesses.py
local ID_BYTES, EVENT_BYTES, USER_AT, TIME_AT, END_AT, NEWEST_AT = 12, 24, 1, 9, 17, 21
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

-- 3. Find the events that do not count. Few batches have any, so no loop runs for each event
-- unless it must: Lua is slow, and a call costs Redis several times more than an argument.
local any_forgotten = call('EXISTS', forgotten) == 1
local any_frozen = call('EXISTS', frozen_seen) == 1
local total, dropped = #events / EVENT_BYTES, {} -- by place, from 0
local counted = total

local function drop(place, outcome)
  if dropped[place] then return end
  dropped[place], tally[outcome], counted = true, tally[outcome] + 1, counted - 1
end

local function of_event(format, place, at)
  return (read(format, events, place * EVENT_BYTES + at))
end

local function drop_forgotten(first, size, interval)
  local users = {}
  for index = 1, size do users[index] = of_event('c8', first + index - 1, USER_AT) end
  for index, through in ipairs(call('HMGET', forgotten, unpack(users))) do
    if through and interval <= tonumber(through) then drop(first + index - 1, 'forgotten') end
  end
end

-- blocks.py describes the layout.
local function drop_sealed(first, group, key)
  local head = call('GETRANGE', key, 0, 3)
  if #head < 4 then return end
  local buckets = read('<I4', head)
  for index, id in ipairs(group) do
    local entry = 4 + 4 * (read('<I4', id) % buckets)
    local from, to = read('<I4I4', call('GETRANGE', key, entry, entry + 7))
    if to > from and call('GETRANGE', key, from, to - 1):find(id:sub(1, 8), 1, true) then
      drop(first + index - 1, 'duplicate')
    end
  end
end

local function drop_members(first, group, key)
  local members = call('SMISMEMBER', key, unpack(group))
  if math.max(unpack(members)) == 0 then return end
  for index, member in ipairs(members) do
    if member == 1 then drop(first + index - 1, 'duplicate') end
  end
end

local function drop_repeats(first, size, sealed_ids)
  local group = {read(string.rep('c12', size), ids, first * ID_BYTES + 1)}
  group[size + 1] = nil -- where the reading ended
  drop_sealed(first, group, sealed_ids)
  if any_frozen then drop_members(first, group, frozen_seen) end
  drop_members(first, group, seen)
  local new = group
  if counted < total then
    new = {}
    for index, id in ipairs(group) do
      if not dropped[first + index - 1] then new[#new + 1] = id end
    end
  end
  if #new == 0 or call('SADD', seen, unpack(new)) == #new then return end
  local met = {} -- an id is in the group twice
  for index, id in ipairs(group) do
    if met[id] then drop(first + index - 1, 'duplicate') end
    met[id] = met[id] or not dropped[first + index - 1]
  end
end

local low = 0
for run, bounds in ipairs(header.runs) do
  local interval, high = bounds[1], low + bounds[2]
  if interval < oldest then
    for place = low, high - 1 do drop(place, 'expired') end
  else
    for first = low, high - 1, GROUP do
      local size = math.min(GROUP, high - first)
      if any_forgotten then drop_forgotten(first, size, interval) end
      if first * ID_BYTES < #ids then drop_repeats(first, size, KEYS[SEALED_IDS + run]) end
    end
  end
  low = high
end
tally.counted = counted

-- 4. Append the others' increments and ids. Sealing adds them up, far faster than a hash would.
local digest = header.digest
if counted < total then
  local own_increments, own_ids, from = {}, {}, 0
  for place = 0, total - 1 do
    local to = of_event('<I4', place, END_AT)
    if not dropped[place] then
      own_increments[#own_increments + 1] = increments:sub(from + 1, to)
      own_ids[#own_ids + 1] = ids:sub(place * ID_BYTES + 1, (place + 1) * ID_BYTES)
    end
    from = to
  end
  increments, ids = table.concat(own_increments), table.concat(own_ids)
  digest = tonumber(redis.sha1hex(increments):sub(1, 12), 16)
end
if counted > 0 then
  call('RPUSH', live, increments, ids)
  tally.live_bytes = #increments + #ids
  -- By this sum a reader of the list can tell that Redis still has the batches that it read.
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
  for rank = 0, total - 1 do
    local place = of_event('<I4', rank, NEWEST_AT)
    local time, user = of_event('<d', place, TIME_AT), of_event('<I4', place, USER_AT + 4)
    if time <= floor then break end
    if not dropped[place] and time > (floors[user] or -1) then admit(time, user) end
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
