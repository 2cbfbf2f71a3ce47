// Package report presents snapshots and audits as text and JSON.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/optional"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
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
	for i, r := range text {
		// Persian, Indic scripts and emoji are spelt with joiners.
		joins := (r == '\u200c' || r == '\u200d') && i > 0 && i+utf8.RuneLen(r) < len(text)
		if unicode.IsGraphic(r) || joins {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

const unknown = "?"

func figure(n optional.Value[int64]) string {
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

// Age says how long ago something was, or "?" for the zero time.
func Age(now, then time.Time) string {
	if then.IsZero() {
		return unknown
	}
	return Duration(max(0, now.Sub(then)).Seconds())
}

// Duration keeps the two largest units.
func Duration(seconds float64) string {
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

// Deaths says how often each message of a group died.
func Deaths(g death.Group) string {
	switch g.MostDeaths {
	case 0:
		return unknown
	case g.FewestDeaths:
		return strconv.Itoa(g.MostDeaths)
	}
	return fmt.Sprintf("%d-%d", g.FewestDeaths, g.MostDeaths)
}

func source(name string) string { return cmp.Or(name, "(unknown)") }

// TTL says how long a queue keeps a message.
func TTL(q snapshot.Queue) string {
	switch {
	case q.TTLSeconds.Known:
		return Duration(q.TTLSeconds.V)
	case q.Role == topology.Delay:
		return "per message"
	}
	return "none"
}

// Number writes a count with its thousands set apart.
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
