// Package report presents snapshots and audits as text, JSON and HTML.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/monitor"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// JSON writes a report for programs.
func JSON[T any](w io.Writer, report T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// Printable spells out control and formatting characters, so that text from the broker cannot steer a
// terminal, break a table or reverse a line.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

const unknown = "?"

func count(n optional.Value[int64]) string {
	if !n.Known {
		return unknown
	}
	return strconv.FormatInt(n.V, 10)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func age(now, then time.Time) string {
	if then.IsZero() {
		return unknown
	}
	return duration(max(0, now.Sub(then)).Seconds())
}

// duration keeps the two largest units.
func duration(seconds float64) string {
	const minute, hour, day = 60, 3600, 86400
	two := func(large int64, largeUnit string, small int64, smallUnit string) string {
		if small == 0 {
			return fmt.Sprint(large, largeUnit)
		}
		return fmt.Sprint(large, largeUnit, small, smallUnit)
	}
	switch s := int64(seconds); {
	case s >= day:
		return two(s/day, "d", s%day/hour, "h")
	case s >= hour:
		return two(s/hour, "h", s%hour/minute, "m")
	case s >= minute:
		return two(s/minute, "m", s%minute, "s")
	case seconds < 1:
		return "<1s"
	default:
		return fmt.Sprint(s, "s")
	}
}

func deaths(g death.Group) string {
	switch g.MostDeaths {
	case 0:
		return unknown
	case g.FewestDeaths:
		return strconv.Itoa(g.MostDeaths)
	}
	return fmt.Sprintf("%d-%d", g.FewestDeaths, g.MostDeaths)
}

func source(g death.Group) string {
	if g.Source == "" {
		return "(unknown)"
	}
	return Printable(g.Source)
}

// seen says how much of a queue a sample covers. It rounds down, so that 100% means all.
func seen(q monitor.Queue) string {
	text := plural(q.Sample.Seen, "message") + " seen"
	if coverage := q.Sample.Coverage; coverage.Known {
		text += fmt.Sprintf(" (%g%%)", math.Floor(coverage.V*1000)/10)
	}
	if q.Status.Code == status.FromTap {
		text += ", inferred from its tap"
	}
	return text
}

func ttl(q monitor.Queue) string {
	switch {
	case q.TTLSeconds.Known:
		return duration(q.TTLSeconds.V)
	case q.Role == topology.Delay:
		return "per message"
	}
	return "none"
}
