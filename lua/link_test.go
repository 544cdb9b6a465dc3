package lua_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/lua"
)

func TestAScriptGetsOnlyWhatItUsesAndARareBlockBuildsItsOwn(t *testing.T) {
	t.Parallel()
	source := lua.Link("test", `#!lua
local layout = require("layout")
local record = require("record")

if ARGV[2] then
  -- Rare: it asks for the policy.
  return record.policy(ARGV[1]) .. partition.actor
end
return { record.has_header(ARGV[1]), "record.split" } -- not record.numbers_after
`).Source

	top, rare, _ := strings.Cut(source, "if ARGV[2] then\n")
	assert.Contains(t, top, "local function record_has_header(raw)\n  local format = #raw >= 34 ")
	assert.Contains(t, top, "local partition_actor =", "a value is computed once, wherever it is used")
	assert.NotContains(t, top, "record_policy")
	assert.Regexp(t, `(?s)^local function record_ends.*local function record_policy.*return record_policy\(`, rare)
	assert.Contains(t, rare, `"record.split"`)
	assert.NotRegexp(t, "record_split|numbers|TIME", source)
}

// The operator and the doctor ask for every script once for each node.
func TestScriptsAreLinkedOnce(t *testing.T) {
	t.Parallel()
	for _, script := range lua.All() {
		assert.Same(t, script, lua.Load(script.Name))
	}
}

// Lua would take a misspelt name for a global, and fail only when that line runs.
func TestEveryNameOfALibraryIsDefined(t *testing.T) {
	t.Parallel()
	unresolved := regexp.MustCompile(`[^"\w.](layout|partition|records?|tokens|attributes|head|log|retention|endings|sessions|index|limit|tally|markers|reader|schedule|fields|realms|privacy|clicks|journal|keys|locks|cutoffs|replay)\.\w+`)
	for _, script := range lua.All() {
		assert.Empty(t, unresolved.FindAllString(script.Source, -1), script.Name)
	}
}
