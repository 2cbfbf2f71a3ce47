package count

import "github.com/dlx-exporter/dlx-exporter/internal/status"

// Method says what feeds a queue's arrival counters.
type Method string

// The methods.
const (
	ByTap        Method = "tap"
	ByStream     Method = "stream"
	ByPartialTap Method = "partial_tap"
	BySample     Method = "sample"
	ByDepth      Method = "depth"
	NotCounting  Method = "none"
)

// ThroughTap is the method of a tap that is followed, and has this status.
func ThroughTap(code status.Code) Method {
	if code == status.OK || code == status.TooFewReplicas {
		return ByTap
	}
	return ByPartialTap
}

// Exact reports whether the method counts each arrival, and nothing else.
func (m Method) Exact() bool { return m == ByTap || m == ByStream }

// SeesArrivals reports whether it sees messages as they come, and not by reading the queue's head.
func (m Method) SeesArrivals() bool { return m.Exact() || m == ByPartialTap }
