-- luacheck: read globals redis KEYS ARGV
-- Deletes a half entity or a partial session, unless it has gained a field since it was judged.
-- A save writes all of an entity's fields, with or without _class, so it always adds one to a half.
--
-- Keys:  the hash
-- Args:  the names of the fields that it had
-- Reply: 1 if it was deleted, else 0
local hash = KEYS[1]

local known = 0
for _, field in ipairs(ARGV) do
  known = known + redis.call('HEXISTS', hash, field)
end
if redis.call('HLEN', hash) > known then
  return 0
end
return redis.call('DEL', hash)
