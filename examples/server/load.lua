-- For load.sh. Each of wrk's threads has one connection, so every answer is checked against its own request.
-- A session is four assessments, whose severity may never fall.
local texts = {"a cough", "a fever", "a cough", "a high fever"}
local severities = {"low", "moderate", "moderate", "high"}
local threads = {}
right, wrong = 0, 0

function setup(thread)
  table.insert(threads, thread)
  thread:set("id", #threads)
end

local function current()
  local count = right + wrong
  local step = count % #texts + 1
  -- With its digits apart, since the workflow takes "103" for a temperature.
  local case = string.gsub(id .. "/" .. count, "%d", "%0.")
  return step, texts[step] .. " in case " .. case, math.floor(count / #texts)
end

function request()
  local _, text, session = current()
  return wrk.format("POST", string.format("/api/sessions/c%d-%d/assess", id, session), nil, '{"text":"' .. text .. '"}')
end

function response(status, _, body)
  local step, text = current()
  local function has(part) return string.find(body, part, 1, true) end
  if status == 200 and has('"description":"' .. text .. '"') and has('"severity":"' .. severities[step] .. '"') then
    right = right + 1
  else
    wrong = wrong + 1
  end
end

function done(summary)
  local all_right, all_wrong = 0, 0
  for _, thread in ipairs(threads) do
    all_right = all_right + thread:get("right")
    all_wrong = all_wrong + thread:get("wrong")
  end
  local errors = summary.errors
  print(string.format("checked %d %d %d", all_right, all_wrong, errors.connect + errors.read + errors.write + errors.timeout))
end
