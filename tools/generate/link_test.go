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

func TestAScriptGetsOnlyWhatItUses(t *testing.T) {
	t.Parallel()
	source := linked(t, `local record = require("record")

return { record.has_header(ARGV[1]), record.policy(ARGV[1]) .. partition.base, "record.split" } -- not record.with_flags`)

	assert.Contains(t, source, "local function record_has_header(raw)\n  local format = #raw >= 34 ")
	assert.Equal(t, 1, strings.Count(source, "local partition_base ="))
	assert.Regexp(t, `(?s)\nlocal function record_ends.*\nlocal function record_policy.*record_policy\(ARGV`, source)
	assert.Contains(t, source, `"record.split" } -- not record.with_flags`)
	assert.NotRegexp(t, "record_split|record_with_flags|TIME|require", source)
}
