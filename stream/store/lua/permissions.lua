#!lua flags=no-writes,allow-oom
-- Returns the commands in ARGV that the caller may not run on KEYS[1]. Runs none of them.

local denied = {}
for _, command in ipairs(ARGV) do
  local words = {}
  for word in command:gmatch('%S+') do words[#words + 1] = word == 'KEY' and KEYS[1] or word end
  if not redis.acl_check_cmd(unpack(words)) then denied[#denied + 1] = words[1] end
end
return denied
