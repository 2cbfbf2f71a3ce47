package death

import (
	"strings"
)

// traceHeaders is tried in order. Some clients change the case of the names.
var traceHeaders = []struct {
	name string
	id   func(value string) string
}{
	{"traceparent", w3cTraceID},
	{"MT-Activity-Id", w3cTraceID}, // MassTransit's name for it
	{"b3", b3TraceID},
	{"X-B3-TraceId", hexID},
}

// traceID returns the id of the trace that a message belongs to, or nothing.
func traceID(headers Table) (id string) {
	for _, header := range traceHeaders {
		for name, value := range headers {
			if strings.EqualFold(name, header.name) {
				id = max(id, header.id(wireText(value))) // of two spellings, always the same one
			}
		}
		if id != "" {
			break
		}
	}
	return id
}

// w3cTraceID reads "version-trace-parent-flags". A later version may add fields.
func w3cTraceID(value string) string {
	fields := strings.SplitN(strings.TrimSpace(value), "-", 5)
	if len(fields) < 4 || len(fields[0]) != 2 || !isHex(fields[0]) || strings.EqualFold(fields[0], "ff") || len(fields[1]) != 32 {
		return ""
	}
	return hexID(fields[1])
}

// b3TraceID reads "trace-span", which more fields may follow.
func b3TraceID(value string) string {
	id, _, _ := strings.Cut(strings.TrimSpace(value), "-")
	return hexID(id)
}

// hexID returns an id of 64 or 128 bits in lower case. All zeros stands for no trace.
func hexID(id string) string {
	if len(id) != 16 && len(id) != 32 || !isHex(id) || strings.Trim(id, "0") == "" {
		return ""
	}
	return strings.Clone(strings.ToLower(id)) // id may be a slice of a long header
}

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdefABCDEF") == "" }
