package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

// cpu returns the time that the threads of a process have run.
func (b bench) cpu(pid int) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	lab.Check(b.t, err)
	for _, thread := range threads {
		stat, err := os.ReadFile(thread)
		lab.Check(b.t, err)
		total += time.Duration(b.number(strings.Fields(string(stat))[0]))
	}
	return total
}

// usage is a process's CPU time during some work.
type usage struct{ cpu, took time.Duration }

func (b bench) spend(pid int, work func()) usage {
	before := b.cpu(pid)
	took := timed(work)
	return usage{b.cpu(pid) - before, took}
}

func (u usage) cores() float64 { return float64(u.cpu) / float64(u.took) }

// above returns the CPU-seconds beyond a load of so many cores.
func (u usage) above(cores float64) float64 { return u.cpu.Seconds() - cores*u.took.Seconds() }

// memory returns a field of /proc/PID/status, such as VmRSS or its peak VmHWM, in MiB.
func (b bench) memory(pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	lab.Check(b.t, err)
	return b.values(status, field+`:`)[0] / 1024
}

func (b bench) number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	lab.Check(b.t, err)
	return n
}

// values returns the number behind each line start that matches.
func (b bench) values(text []byte, pattern string) (values []float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`\s+(\S+)`).FindAllSubmatch(text, -1) {
		values = append(values, b.number(string(match[1])))
	}
	return values
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func median(runs int, measure func() time.Duration) time.Duration {
	times := make([]time.Duration, runs)
	for i := range times {
		times[i] = measure()
	}
	return middle(times).Round(100 * time.Microsecond)
}

func middle[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

type exporter struct {
	*lab.Process
	url     string
	started time.Time
}

func (e exporter) site() string { return strings.TrimSuffix(e.url, "/metrics") }

// startExporter uses the default settings, for one vhost.
func (b bench) startExporter(v *lab.VHost) exporter { return b.startExporterWith(v, "") }

// startExporterWith takes more lines for the configuration.
func (b bench) startExporterWith(v *lab.VHost, settings string) exporter {
	return b.startExporterOn(b.configure(v, settings))
}

func (b bench) startExporterOn(configFile string) exporter {
	address := lab.Address(lab.FreePort())
	started := time.Now()
	process := lab.Start(b.t, filepath.Join(b.dir, "exporter.log"), nil, b.binary, "--config.file", configFile, "--web.listen-address", address)
	process.AwaitReady(b.t, "http://"+address)
	return exporter{process, "http://" + address + "/metrics", started}
}

func (b bench) configure(v *lab.VHost, settings string) (file string) {
	return lab.WriteFile(b.t, b.dir, "config.yaml", "rabbitmq: {management_url: %q}\nvhosts: {include: %s}\n%s", v.Broker.ManagementURL, v.Name, settings)
}

func (b bench) get(url string) []byte {
	text, err := lab.Get(url)
	lab.Check(b.t, err)
	return text
}

// awaitSamples returns the time from the exporter's start until it has that many samples. It looks
// rarely, so as not to take the CPU from what it measures, and goes by the samples' own timestamps.
func (b bench) awaitSamples(e exporter, queues int) (took time.Duration) {
	e.Await(b.t, func() error {
		time.Sleep(2 * time.Second)
		times := b.values(b.get(e.url), `dlx_sample_timestamp_seconds\{.*\}`)
		if len(times) < queues {
			return fmt.Errorf("%d of %d queues are sampled", len(times), queues)
		}
		took = time.UnixMilli(int64(1000 * slices.Max(times))).Sub(e.started)
		return nil
	})
	return took.Round(time.Millisecond)
}
