package config

import "strings"

// retiredWarning is said once, however many of those keys a file has.
const retiredWarning = "tap.journal and tap.max_age have no effect, since taps no longer keep a journal; " +
	"remove them, and set details.log to keep the history of dead letters in your logs"

// isRetired knows the keys that files of earlier releases have, at the top level or in a rule.
func isRetired(path string) bool {
	return strings.HasSuffix(path, ".tap.journal") || strings.HasSuffix(path, ".tap.max_age")
}
