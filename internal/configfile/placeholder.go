package configfile

import (
	"regexp"
	"strings"
)

// The patterns are narrow, because a generated password may hold any punctuation.
var placeholder = regexp.MustCompile(strings.Join([]string{
	// Variables that nothing has expanded
	`\$\{[A-Za-z_][\w.]*(:?[-?=:][^}]*)?\}`,                  // ${KEY}, ${KEY:-default}
	`\$\([A-Za-z_][\w ./|=+"'-]*\)|^\x60[a-z]+ .*\x60$`,      // $(KEY), $(openssl rand -hex 32), or that in backquotes
	`^\$([A-Z_][A-Z0-9_]*|[a-z_]+|[1-9]|env:\w+)$|^%\w+%$`,   // $KEY, $1, $env:KEY, %KEY%
	`\{\{[\w .|$"'()/:-]+\}\}`,                               // {{ .Values.key }}
	`^(<[\w ./:#-]+>|#?\{[A-Za-z_]+\}#?|__[A-Z_]+__)$`,       // <your key>, {key}, #{KEY}#, __KEY__
	`^(ENC\[AES256_GCM,|vault:\S+#|op://|ref\+[a-z0-9]+://)`, // what a secret manager should have replaced
	`^(null|nil|None|undefined)$`,                            // what a program prints for a missing value
	// Stand-ins from documentation
	`(?i:^(replace|change)[-_ ]?(me|this|it|with)([-_ ].*|\d*!?)$)`,
	`(?i:^your[-_ ]?(api[-_ ]?)?(key|secret)([-_ ]here)?$)`,
	`(?i:^(todo|placeholder|password|x{3,}|\*{3,}|\.{3}|…)$)`,
	`^(a-key-for-a-first-try|KEY|API_KEY)$`,
}, "|"))

// IsPlaceholder reports whether a value only stands for the real one: it is a variable that was never
// expanded, or was copied from documentation. As a secret, anyone could guess it.
func IsPlaceholder(value string) bool {
	value, _, _ = strings.Cut(value, " #") // an env file's comment
	return placeholder.MatchString(Clean(value))
}
