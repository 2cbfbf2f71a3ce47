package death

import (
	"regexp"
	"strings"
)

// typePattern matches a Java, .NET, PHP or Ruby class name. The capital in its last
// part keeps out host names and file names.
var typePattern = regexp.MustCompile(`^(?:[A-Za-z_][\w$]*(?:\.|\+|\\|::))*[A-Z][\w$]*$`)

// typeName returns s if it looks like the name of a type, else nothing: error text
// can hold personal data, and has no bound on its number of values.
func typeName(s string) string {
	if i := strings.IndexAny(s, "`<"); i >= 0 {
		s = s[:i] // .NET generic arguments
	}
	if len(s) > MaxLabelBytes || !typePattern.MatchString(s) {
		return ""
	}
	return strings.Clone(s) // s may be a slice of a whole stack trace
}

// leadingType returns the word that opens a Java or .NET stack trace, if it has a
// namespace. Without one it could as well be the first word of a sentence.
func leadingType(trace string) string {
	name := trace
	if end := strings.IndexAny(trace, ":\r\n"); end >= 0 {
		name = trace[:end]
	}
	name, _, _ = strings.Cut(name, " (") // some .NET exceptions add an error code
	if !strings.Contains(name, ".") {
		return ""
	}
	return name
}
