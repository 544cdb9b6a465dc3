-- A double click on "Log in". Each click gets a session of its own, because two browsers can hold one
-- cookie, and must never share a session. A browser keeps only one of the two answers. So the second
-- click's session is a spare, and changes places with the first one's if its token is presented.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local log = require("log")
local markers = require("markers")
local sessions = require("sessions")
local schedule = require("schedule")

local clicks = {}

--- The session that the first click made, if it is live.
---@param name string of a marker that holds its id
---@return string? id
---@return string? raw
function clicks.first(name)
  local id = redis.call("GET", partition.base .. name)
  id = id and markers.follow(id)
  local raw = id and records.try_read(id)
  if raw and partition.now < record.deadline(raw) then
    return id, raw
  end
end

--- Remembers a first click for a second one, or a spare session's first click for its presentation.
---@param name string of the marker that both clicks name
---@param id string of the new session
---@param first_id string? if the new session is a spare
function clicks.remember(name, id, first_id)
  if first_id then
    redis.call("SET", partition.base .. layout.CLICK_KEY .. id, first_id, "PX", layout.REPEAT_TIME)
  else
    redis.call("SET", partition.base .. name, id, "PX", layout.REPLACED_TIME)
  end
end

--- Lets a spare session that has been renewed still find its first click.
---@param old_id string
---@param new_id string
function clicks.renewed(old_id, new_id)
  local first_id = redis.call("GET", partition.base .. layout.CLICK_KEY .. old_id)
  if first_id then
    redis.call("SET", partition.base .. layout.CLICK_KEY .. new_id, first_id, "PX", layout.REPEAT_TIME)
  end
end

--- Makes the first click's session the spare one, unless its own token has been presented.
---@param spare_id string
---@param user string
---@return boolean demoted
function clicks.demote_first(spare_id, user)
  local id, raw = clicks.first(layout.CLICK_KEY .. spare_id)
  if not id or not record.has_flag(raw, layout.UNPRESENTED) then
    return false
  end
  local numbers = record.with_flags(record.numbers_after(raw, partition.now, 0), layout.SPARE, layout.UNPRESENTED)
  log.append({ type = "session.refreshed", session = id, user = user, detail = "shortened",
    data = record.of_change(numbers, "") })
  schedule.shorten(id, user, sessions.save(id, record.with_numbers(raw, numbers)))
  return true
end

return clicks
