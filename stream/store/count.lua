#!lua
-- Counts one shard's part of a batch and moves its marks, in one step.
-- Returns false, having written nothing, if a mark is not the one expected.
-- counting.py packs the arguments. Redis refuses the script before it starts if memory is full.

local state, live, seen, frozen_seen, forgotten, hidden = unpack(KEYS, 1, 6)
local SEALED_IDS = 7 -- KEYS from here on are the sealed ids of the batch's intervals
local header, controls, events, components = cjson.decode(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
local call, read = redis.call, struct.unpack
local WITNESSES = 10

local function number(field)
  return tonumber(call('HGET', state, field)) or 0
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
    if interval >= oldest and interval > (tonumber(call('HGET', forgotten, target)) or -1) then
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

local function is_duplicate(id, key)
  return is_sealed(id, key)
    or (any_frozen and call('SISMEMBER', frozen_seen, id) == 1)
    or call('SADD', seen, id) == 0
end

local times, weights = {}, {}
for at = 1, #events, 45 do
  local id, user, time, interval, key, has_id, weight, mentions, from =
    read('<c12c8dI4I4BHHI4', events, at)
  if interval < oldest then
    tally.expired = tally.expired + 1
  elseif any_forgotten and interval <= (tonumber(call('HGET', forgotten, user)) or -1) then
    tally.forgotten = tally.forgotten + 1
  elseif has_id == 1 and is_duplicate(id, KEYS[SEALED_IDS + key]) then
    tally.duplicate = tally.duplicate + 1
  else
    -- Redis would format a number anew for every call.
    weights[weight] = weights[weight] or tostring(weight)
    local component
    from = from + 1
    for _ = 1, mentions do
      component, from = read('<Hc0', components, from)
      call('HINCRBY', live, component, weights[weight])
    end
    times[#times + 1] = time
  end
end
tally.counted = #times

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
if header.gap > number('gap') then call('HSET', state, 'gap', header.gap) end
for field, move in pairs(header.marks) do
  if move[1] ~= move[2] then call('HSET', state, field, move[2]) end
end
return {tally.counted, tally.expired}
