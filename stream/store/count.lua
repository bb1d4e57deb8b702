#!lua
-- Counts one shard's part of a batch and moves its marks, in one step.
-- Returns false, having written nothing, if a mark is not the one expected.
-- counting.py packs the arguments. Redis refuses the script before it starts if memory is full.

local state, live, seen, frozen_seen, forgotten, hidden = unpack(KEYS, 1, 6)
local SEALED_IDS = 7 -- KEYS from here on are the sealed ids of the batch's intervals
local header, controls, events, components = cjson.decode(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
local call, read = redis.call, struct.unpack
local WITNESSES, EVENT_BYTES, IDENTITY_BYTES = 10, 45, 29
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

local tally = {counted = 0, duplicate = 0, expired = 0, forgotten = 0, forgets = 0}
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
    if time > since or (time == since and action == 'h') then
      call('HSET', hidden, target, struct.pack('<c1d', action, time))
    end
  end
end

-- 3. Count the events.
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

-- A call costs Redis several times more than an argument, so ids and counts go in groups.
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

local digits = setmetatable({}, {__index = function(known, count)
  known[count] = string.format('%d', count)
  return known[count]
end})
local fields, amounts, pending = {}, {}, 0

local function increment()
  if pending == 0 then return end
  local before, updates = call('HMGET', live, unpack(fields)), {}
  for index = 1, pending do
    local field, count = fields[index], before[index]
    updates[2 * index - 1] = field
    updates[2 * index] = digits[count and count + amounts[field] or amounts[field]]
  end
  call('HSET', live, unpack(updates))
  fields, amounts, pending = {}, {}, 0
end

local times, counted = {}, 0

local function add(at)
  local time, weight, mentions, from = read('<dHHI4', events, at + IDENTITY_BYTES)
  local field
  from = from + 1
  for _ = 1, mentions do
    field, from = read('<Hc0', components, from)
    local amount = amounts[field]
    amounts[field] = (amount or 0) + weight
    if not amount then
      pending = pending + 1
      fields[pending] = field
      if pending == GROUP then increment() end
    end
  end
  counted = counted + 1
  times[counted] = time
end

for first = 1, #events, GROUP * EVENT_BYTES do
  local ids, places, size = {}, {}, 0
  for at = first, math.min(first + GROUP * EVENT_BYTES - 1, #events), EVENT_BYTES do
    local id, interval, key, has_id = read('<c12I4I4B', events, at)
    if interval < oldest then
      tally.expired = tally.expired + 1
    elseif any_forgotten and interval <= forgotten_through(events:sub(at + 21, at + 28)) then
      tally.forgotten = tally.forgotten + 1
    elseif has_id == 0 then
      add(at)
    elseif places[id] or is_sealed(id, KEYS[SEALED_IDS + key]) then
      tally.duplicate = tally.duplicate + 1
    else
      size = size + 1
      ids[size], places[id] = id, at
    end
  end
  ids = nonmembers(seen, any_frozen and nonmembers(frozen_seen, ids) or ids)
  tally.duplicate = tally.duplicate + size - #ids
  if #ids > 0 then call('SADD', seen, unpack(ids)) end
  for index = 1, #ids do add(places[ids[index]]) end
end
increment()
tally.counted = counted

-- 4. Keep the newest times counted, for the clock.
if #times > 0 then
  local newest = {}
  for time in (call('HGET', state, 'newest') or ''):gmatch('%S+') do
    newest[#newest + 1] = tonumber(time)
  end
  -- Backwards, because events mostly come in time order: all but the first few then fail at once.
  for index = #times, 1, -1 do
    if #newest < WITNESSES or times[index] > newest[1] then
      newest[#newest < WITNESSES and #newest + 1 or 1] = times[index]
      table.sort(newest)
    end
  end
  for index, time in ipairs(newest) do newest[index] = string.format('%.6f', time) end
  call('HSET', state, 'newest', table.concat(newest, ' '))
end

-- 5. Move the counters and the marks.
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
