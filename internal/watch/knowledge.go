package watch

import (
	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Situation is how one dead-letter queue is observed, or would be.
type Situation struct {
	Topology *topology.VHost
	Queue    *topology.Queue
	Rule     config.Rule
	// Release is the broker's full version, where it is known.
	Release  string
	Sampling status.Status
	// Tap is zero where no tap is wanted.
	Tap status.Status
	// Deep means that the queue holds more than a sample takes.
	Deep bool
}

// Know puts a situation into words.
func Know(s Situation) Knowledge {
	return Knowledge{}
}
