package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/timeline"
)

const (
	maxColumns = 100
	// maxBands is how many causes a chart tells apart.
	maxBands = 8
)

// chart is a timeline in columns. Its drawings are as many units wide as it has columns, and 100 high.
type chart struct {
	Columns []column
	Bands   []band
	// Each is the time that a column covers.
	Each                   string
	MostArrived, MostDepth int64
	// DepthLine is empty where no depth is known.
	DepthLine string
	// Burst says when the present arrivals began.
	Burst string
}

type column struct {
	Time    time.Time
	Depth   optional.Value[int64]
	Arrived int64
	Causes  []timeline.Arrivals
}

// band is one cause. Those of one reason differ in shade.
type band struct {
	timeline.Arrivals
	Shade   int
	Outline string
}

func chartOf(points []timeline.Point) (c chart) {
	if len(points) == 0 {
		return c
	}
	c.Burst = burstOf(points)
	each := time.Minute
	for _, longer := range []time.Duration{2, 5, 10, 15} {
		if time.Duration(len(points))*time.Minute > maxColumns*each {
			each = longer * time.Minute
		}
	}
	c.Each = report.Duration(each.Seconds())
	var causes []timeline.Arrivals
	for _, p := range points {
		if at := p.Time.Truncate(each); len(c.Columns) == 0 || !c.last().Time.Equal(at) {
			c.Columns = append(c.Columns, column{Time: at})
		}
		last := c.last()
		last.Depth, last.Arrived = p.Depth.Or(last.Depth), last.Arrived+p.Total()
		last.Causes, causes = timeline.Sum(last.Causes, p.Arrivals...), timeline.Sum(causes, p.Arrivals...)
		c.MostArrived = max(c.MostArrived, last.Arrived)
	}
	c.drawArrivals(causes)
	c.drawDepth()
	return c
}

func (c *chart) last() *column { return &c.Columns[len(c.Columns)-1] }

// Ends are the times at its left and right.
func (c chart) Ends() []time.Time { return []time.Time{c.Columns[0].Time, c.last().Time} }

// Rows has the newest column first, and leaves out those in which nothing happened.
func (c chart) Rows() (rows []column) {
	for i, col := range slices.Backward(c.Columns) {
		if i == 0 || col.Arrived > 0 || col.Depth != c.Columns[i-1].Depth {
			rows = append(rows, col)
		}
	}
	return rows
}

func (c *chart) drawArrivals(causes []timeline.Arrivals) {
	slices.SortStableFunc(causes, func(a, b timeline.Arrivals) int { return cmp.Compare(b.Count, a.Count) })
	bandOf, shades, stacked := map[death.Origin]int{}, map[death.Reason]int{}, make([]float64, len(c.Columns))
	for i, cause := range causes {
		if bandOf[cause.Origin()] = min(i, maxBands); i < maxBands {
			c.Bands = append(c.Bands, band{Arrivals: cause, Shade: shades[cause.Reason] % 3})
			shades[cause.Reason]++
			continue
		}
		if i == maxBands {
			c.Bands = append(c.Bands, band{})
		}
		c.Bands[maxBands].Count += cause.Count
	}
	for x, col := range c.Columns {
		counts := map[int]int64{}
		for _, cause := range col.Causes {
			counts[bandOf[cause.Origin()]] += cause.Count
		}
		for _, i := range slices.Sorted(maps.Keys(counts)) {
			// A single message stays visible beside thousands.
			height := max(100*float64(counts[i])/float64(c.MostArrived), 1.5)
			c.Bands[i].Outline += fmt.Sprintf("M%d.1 %.1fh.8v%.1fh-.8z", x, 100-stacked[x], -height)
			stacked[x] += height
		}
	}
}

// drawDepth leaves a gap where the depth is not known.
func (c *chart) drawDepth() {
	for _, col := range c.Columns {
		c.MostDepth = max(c.MostDepth, col.Depth.V)
	}
	var line strings.Builder
	for x, col := range c.Columns {
		command := "M"
		if x > 0 && c.Columns[x-1].Depth.Known {
			command = "L"
		}
		if col.Depth.Known {
			fmt.Fprintf(&line, "%s%d %.1fh1", command, x, 100-100*float64(col.Depth.V)/float64(max(1, c.MostDepth)))
		}
	}
	c.DepthLine = line.String()
}

func burstOf(points []timeline.Point) string {
	burst, found := timeline.Present(points)
	if !found {
		return ""
	}
	text := "The present burst began at " + minute(burst.Began) + " UTC"
	if burst.OrEarlier {
		text += " or earlier"
	}
	text += fmt.Sprintf(", with %s counted since.", report.Number(burst.Messages))
	if burst.Trend != "" {
		text += fmt.Sprintf(" The rate is %s.", burst.Trend)
	}
	return text
}

func minute(t time.Time) string { return t.UTC().Format("Jan 2 15:04") }

// sparkline is the arrivals of each minute of the last hour, 60 units wide and 10 high.
type sparkline struct {
	Line    string
	Arrived int64
}

// Sparkline has no line for a queue with no history.
func (f figures) Sparkline() (spark sparkline) {
	var totals []int64
	for p := range f.Timeline.Points() {
		if f.Now.Sub(p.Time) < time.Hour {
			totals = append(totals, p.Total())
		}
	}
	for i, total := range totals {
		x, y := 60-len(totals)+i, 10-10*float64(total)/float64(max(1, slices.Max(totals)))
		spark.Line, spark.Arrived = spark.Line+fmt.Sprintf("%d,%.1f %d,%.1f ", x, y, x+1, y), spark.Arrived+total
	}
	return spark
}
