package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/incident"
)

// Headline says in a sentence or two what an incident is, without its evidence.
func Headline(i incident.Incident) string {
	messages := Number(i.Messages) + " messages"
	if i.Messages == 1 {
		messages = "1 message"
	}
	if i.Inferred {
		messages = "About " + messages
	}
	origin := cmp.Or(i.Origin(), "a queue that cannot be named")
	target := cmp.Or(i.Queue, "a dead-letter queue")
	var text string
	switch i.Kind {
	case incident.Lost:
		text = fmt.Sprintf("%s died in %s and reached no other", messages, origin)
	case incident.Exhausted:
		text = fmt.Sprintf("%s from %s ran out of retries and reached %s", messages, origin, target)
	case incident.Arrived:
		text = fmt.Sprintf("%s from %s reached %s", messages, origin, target)
	}
	text += fmt.Sprintf(" (reason: %s).", i.Reason)
	if len(i.Suspects) > 0 {
		text += " Suspects: " + strings.Join(i.Suspects, ", ") + "."
	}
	return text
}

// Owner lists an incident's configured labels.
func Owner(i incident.Incident) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(i.Labels)) {
		pairs = append(pairs, name+"="+i.Labels[name])
	}
	return strings.Join(pairs, " ")
}

func (p *page) incidents(list []incident.Incident, now time.Time) {
	if len(list) > 0 {
		p.heading("INCIDENTS, as far as one look shows")
	}
	for _, i := range list {
		facts := []string{"the last " + Age(now, i.Last) + " ago"}
		if i.VHost != "" {
			facts = slices.Insert(facts, 0, "vhost "+i.VHost)
		}
		if owner := Owner(i); owner != "" {
			facts = append(facts, owner)
		}
		p.row(fmt.Sprintf("  %s (%s)", i.Kind, strings.Join(facts, ", ")))
		p.paragraph("    ", Headline(i)+" "+i.Evidence)
	}
}
