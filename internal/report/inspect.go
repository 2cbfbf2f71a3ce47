package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const exhaustedIs = "An exhausted message has used up its retries."

// Inspection writes a status for a terminal.
func Inspection(w io.Writer, s Status) error {
	p := newPage()
	p.incidents(s.Incidents, s.Time)
	p.problems(s.Problems)
	for _, held := range s.Pending {
		p.heading(fmt.Sprintf("%s (vhost %s) is holding %s that no target has accepted", held.Name, held.VHost, plural(int(held.Messages), "dead letter")))
	}
	for _, waiting := range s.Retrying {
		p.heading(fmt.Sprintf("%s (vhost %s) has %s waiting for a delayed retry", waiting.Name, waiting.VHost, plural(int(waiting.Messages), "message")))
	}
	p.notes(s.Notes)
	deadLetter, others := byRole(s.Queues)
	for _, q := range deadLetter {
		p.deadLetterQueue(s, q)
	}
	if len(others) > 0 {
		p.heading("NEVER READ")
		p.row("  QUEUE", "VHOST", "ROLE", "DEPTH", "TTL", "WHY")
	}
	for _, q := range others {
		p.row("  "+q.Name, q.VHost, string(q.Role), figure(q.Messages), TTL(q.Queue), q.RoleReason)
	}
	if len(deadLetter) > 0 && s.listing.Limit == 0 {
		p.heading(exhaustedIs)
	}
	if len(s.Queues) == 0 {
		p.heading("No dead-letter queues found. dlx-exporter check shows the role of each queue, and why.")
	}
	return p.writeTo(w)
}

// byRole puts the deepest dead-letter queues first.
func byRole(queues []Queue) (deadLetter, others []Queue) {
	for _, q := range queues {
		if q.Role == topology.DeadLetter {
			deadLetter = append(deadLetter, q)
		} else {
			others = append(others, q)
		}
	}
	slices.SortStableFunc(deadLetter, func(a, b Queue) int { return cmp.Compare(b.Messages.V, a.Messages.V) })
	return deadLetter, others
}

func (p *page) deadLetterQueue(s Status, q Queue) {
	p.heading(fmt.Sprintf("%s (vhost %s, %s): depth %s, consumers %s", q.Name, q.VHost, q.Type, figure(q.Messages), figure(q.Consumers)))
	contents := ContentsOf(q.Queue, s.Time)
	// What a consumed or deep queue holds is no guide to what fails now.
	if q.Counting.SeesArrivals() && (contents.Seen == 0 || contents.Partial) {
		p.latestCauses(q.Recent, s.Time)
		if q.Lag.V > 0 {
			p.paragraph("  ", notYetRead(q.Queue))
		}
	}
	if q.Sample == nil {
		p.refusal("  ", "Not sampled", q.Status)
	}
	if q.Tap.Detail != "" {
		p.refusal("  ", "Tap", q.Tap)
	}
	if q.Sample != nil && (contents.Seen > 0 || contents.Partial) {
		p.contents(q, contents, s.Time)
	}
	if contents.Seen == 0 || contents.Partial {
		p.fedBy(q)
	}
	p.knowledge("  ", q.Known)
	if q.Listed != nil {
		p.messages(s, q)
	}
}

func (p *page) contents(q Queue, c Contents, now time.Time) {
	p.row("  " + seen(q))
	if c.Why != "" {
		p.paragraph("  ", c.Why)
	}
	if c.Seen == 0 {
		return
	}
	p.row("  SOURCE", "REASON", "MESSAGES", "DEATHS", "EXHAUSTED", "OLDEST")
	for _, g := range q.Sample.Groups {
		oldest := Age(now, g.Oldest)
		if c.Partial && !g.Oldest.IsZero() {
			oldest = "at least " + oldest
		}
		p.row("  "+source(g.Source), string(g.Reason), strconv.Itoa(g.Messages), Deaths(g), strconv.Itoa(g.Exhausted), oldest)
	}
	if list := Exceptions(q.Sample); list != "" {
		p.paragraph("  ", "Exceptions: "+list)
	}
	if slices.ContainsFunc(q.Sample.Groups, func(g death.Group) bool { return g.Exhausted > 0 && g.MostDeaths < q.MaxDeaths }) {
		p.paragraph("  ", ExhaustedMeans(q.Queue))
	}
}

// seen says how much of a queue a sample covers. It rounds down, so that 100% means all.
func seen(q Queue) string {
	text := plural(q.Sample.Seen, "message") + " seen"
	if coverage := q.Sample.Coverage; coverage.Known {
		text += fmt.Sprintf(" (%g%%)", math.Floor(coverage.V*1000)/10)
	}
	if q.Status.Code == status.FromTap {
		text += ", inferred from its tap"
	}
	return text
}

// latestCauses sums up the recent messages, the cause of the newest one first.
func (p *page) latestCauses(recent []snapshot.Message, now time.Time) {
	if len(recent) == 0 {
		return
	}
	var newest []snapshot.Message
	counts := map[death.Origin]int{}
	for _, m := range recent {
		origin := death.Origin{Source: m.Source, Reason: m.Reason}
		if counts[origin]++; counts[origin] == 1 {
			newest = append(newest, m)
		}
	}
	p.row("  The " + plural(len(recent), "message") + " that arrived last:")
	p.row("    SOURCE", "REASON", "MESSAGES", "NEWEST")
	for _, m := range newest {
		p.row("    "+source(m.Source), string(m.Reason), strconv.Itoa(counts[death.Origin{Source: m.Source, Reason: m.Reason}]), Age(now, m.Time))
	}
}

func (p *page) fedBy(q Queue) {
	names := strings.Join(q.Sources, ", ")
	if q.MoreSources > 0 {
		names += fmt.Sprintf(" and %d more", q.MoreSources)
	}
	if names != "" {
		p.paragraph("  ", "Fed by "+names)
	}
}

func (p *page) knowledge(indent string, known explain.Knowledge) {
	for _, line := range [][2]string{{"Arrivals", known.Arrivals}, {"Causes", known.Causes}, {"Exhaustion", known.Exhaustion}, {"Can be inferred", known.Inferred}, {"Next step", known.NextStep}} {
		if line[1] != "" {
			p.paragraph(indent, line[0]+": "+line[1])
		}
	}
}
