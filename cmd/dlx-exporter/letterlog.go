package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dlx-exporter/dlx-exporter/internal/letterlog"
)

// newLetterLog returns the output of details.log, and the metric of what that drops.
func newLetterLog() (*letterlog.Writer, prometheus.Collector) {
	// Go would end the program at the first write to a standard output whose reader has gone.
	signal.Ignore(syscall.SIGPIPE)
	letters := letterlog.NewWriter(os.Stdout)
	return letters, prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "dlx_log_lines_dropped_total",
		Help: "Dead letters that details.log did not write, because standard output was blocked or closed.",
	}, func() float64 { return float64(letters.Dropped()) })
}
