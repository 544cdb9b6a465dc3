std = "lua51"
max_line_length = 120
exclude_files = { ".tools/**", "**/node_modules/**" }

files["lua/"] = { read_globals = { "redis", "struct", "bit", "KEYS", "ARGV" } }
-- The linker writes constants out, copies a statement whole even if a script uses only some of its values (211),
-- and defines functions inside the blocks that use them, where their names shadow the block's (431, 432).
files["lua/generated/"] = { max_line_length = false, ignore = { "211/partition_.*", "211/head_.*", "431", "432" } }
