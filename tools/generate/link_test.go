package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func linked(t *testing.T, body string) string {
	t.Helper()
	lib, err := readLibrary("../../lua")
	require.NoError(t, err)
	return lib.link("test", "#!lua\n"+body+"\n")
}

func TestAScriptGetsOnlyWhatItUsesAndARareBlockBuildsItsOwn(t *testing.T) {
	t.Parallel()
	source := linked(t, `local record = require("record")

if ARGV[2] then
  -- Rare: it asks for the policy.
  return record.policy(ARGV[1]) .. partition.base
end
return { record.has_header(ARGV[1]), "record.split" } -- not record.with_flags`)

	top, rare, _ := strings.Cut(source, "if ARGV[2] then\n")
	assert.Contains(t, top, "local function record_has_header(raw)\n  local format = #raw >= 34 ")
	assert.Contains(t, top, "local partition_base =", "a value is computed once, wherever it is used")
	assert.NotContains(t, top, "record_policy")
	assert.Regexp(t, `(?s)\n  local function record_ends.*\n  local function record_policy.*return record_policy\(`, rare)
	assert.Contains(t, rare, `"record.split" } -- not record.with_flags`)
	assert.NotRegexp(t, "record_split|record_with_flags|TIME|require", source)
}
