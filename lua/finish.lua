#!lua
-- Gives a new session the attributes of the one that it replaced in another partition. With a
-- marker it does so once, so that a late repeat of the login overwrites nothing.
-- Inputs:
--   id       id
--   marker   string  the name of the login's marker, if it has one
--   carried  bool    whether the old session's attributes carry over
--   patch    string  those of them that the login did not name itself
--   private  bool    whether the old session was private, which the new one then is too
--   late     bool    whether it is a second click, which can carry attributes over after its other steps
-- Reply:
--   record   string
--   carried  bool    false too if the attributes do not fit
-- Refusals: ended.
-- Events: session.updated.
local partition = require("partition")
local record = require("record")
local privacy = require("privacy")
local markers = require("markers")
local sessions = require("sessions")

local id, marker, carried, patch, private, late = partition.inputs()

local raw, user = sessions.open(id, "")
local login = marker ~= "" and markers.read(marker)
local has_lost_marker = marker ~= "" and not login
if not raw or has_lost_marker then
  return { "ended" }
end
local is_repeat = login and login.unfinished == "" and (login.carried or late ~= "1")
if is_repeat then
  return { "ok", raw, login.carried }
end

local fits = true
if patch ~= "" then
  -- Rare
  raw = private == "1" and privacy.impose(raw) or raw
  local patched = sessions.patch(id, user, raw, record.numbers_after(raw, nil, 1), patch)
  fits = patched ~= nil
  raw = patched or raw
end
local has_carried = carried == "1" and fits
if login then
  markers.update(marker, { carried = has_carried, ended = login.ended, unfinished = "" })
end
return { "ok", raw, has_carried }
