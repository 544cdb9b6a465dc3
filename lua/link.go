package lua

import (
	"maps"
	"regexp"
	"strings"
)

// Redis has no require, and keeps nothing between two runs of a script, so each run pays for every
// function and table that it builds. The linker therefore writes into a script only the definitions
// that it uses, as plain locals, and writes constants out.
//
//   - A library's values are computed once, before the script's own first line.
//   - Its functions are built there too, unless only blocks that begin with the comment "-- Rare"
//     use them. They are then built in those blocks, which so cost nothing until they are entered.

// scope holds the definitions that the code so far has in sight.
type scope map[*definition]bool

// A chunk is code with its names resolved, cut at its rare blocks.
type chunk struct {
	parts []string      // the code before, between and after the rare blocks
	uses  []*definition // what those parts name, apart from constants
	rare  []chunk
}

var rareMark = regexp.MustCompile(`(?m)^( +)-- Rare\b.*\n`)

// epilogue follows a script that can add to the log or the journal, however that script returns.
const epilogue = `if log.appended > 0 and reply[1] == "ok" then
  reply[1] = log.appended
end
if #journal.items > 0 then
  -- Rare
  return journal.publish(reply)
end
return reply
`

func (all definitions) link(script string) string {
	code := all.parse(clean(script))
	var out strings.Builder
	inSight, visited := scope{}, scope{}
	code.defineValues(&out, inSight, visited)
	if !inSight[all["journal_items"]] && !inSight[all["log_appended"]] {
		code.write(&out, inSight)
		return out.String()
	}
	ending := all.parse(epilogue)
	ending.defineValues(&out, inSight, visited)
	out.WriteString("local reply = (function()\n")
	code.write(&out, maps.Clone(inSight))
	out.WriteString("end)()\n")
	ending.write(&out, inSight)
	return out.String()
}

// defineValues writes every value that the chunk may come to use, in its rare blocks too.
func (c chunk) defineValues(out *strings.Builder, inSight, visited scope) {
	for _, d := range c.uses {
		if !visited[d] {
			visited[d] = true
			if d.chunk.defineValues(out, inSight, visited); !d.isFunction {
				d.define(out, inSight)
			}
		}
	}
	for _, block := range c.rare {
		block.defineValues(out, inSight, visited)
	}
}

func (d *definition) define(out *strings.Builder, inSight scope) {
	if !inSight[d] {
		inSight[d] = true
		d.chunk.write(out, inSight)
	}
}

// write writes the definitions that the chunk needs, and then the chunk.
func (c chunk) write(out *strings.Builder, inSight scope) {
	for _, d := range c.uses {
		d.define(out, inSight)
	}
	for i, part := range c.parts {
		out.WriteString(part)
		if i < len(c.rare) {
			c.rare[i].write(out, maps.Clone(inSight))
		}
	}
}

func (all definitions) parse(code string) (c chunk) {
	addPart := func(part string) {
		c.parts = append(c.parts, replaceNames(part, func(word string) string {
			word = all.resolve(word)
			if name, _, _ := strings.Cut(word, "."); all[name] != nil {
				c.uses = append(c.uses, all[name])
			}
			return word
		}))
	}
	for match := rareMark.FindStringSubmatchIndex(code); match != nil; match = rareMark.FindStringSubmatchIndex(code) {
		indent, rest := code[match[2]:match[3]], code[match[1]:]
		length := 0 // of the block, which ends before the first line that is indented less
		for line := range strings.Lines(rest) {
			if !strings.HasPrefix(line, indent) {
				break
			}
			length += len(line)
		}
		addPart(code[:match[0]])
		c.rare, code = append(c.rare, all.parse(rest[:length])), rest[length:]
	}
	addPart(code)
	return c
}

// resolve turns a library's name for something into its local, or into its value if it is a constant.
func (all definitions) resolve(word string) string {
	name := strings.Replace(word, ".", "_", 1)
	switch d := all[name]; {
	case d == nil:
		return word
	case d.literal != "":
		return d.literal
	}
	return name
}
