package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/units"
)

const perIncident = perCause + ", kind"

// openIncidents has the messages of each incident, chosen as the alerts choose them:
// a replica on standby adds none, and one that a restart forgot stays until it would have ended.
func openIncidents(queues scope) string {
	messages := queues.series("dlx_incident_messages")
	otherHasTheTap := fmt.Sprintf("(%s and on (%s) %s)", standby(), perQueue, inVhost.and(`status!="standby"`).series("dlx_tap_status"))
	held := fmt.Sprintf("last_over_time(%s[1d]) and last_over_time(%s[1d]) > time()", messages, queues.series("dlx_incident_end_timestamp_seconds"))
	return maxBy(perIncident, fmt.Sprintf("%s unless on (%s) %s or %s", messages, perWatchedQueue, otherHasTheTap, held))
}

// messagesOfKind adds up the open incidents of one kind.
func messagesOfKind(kind string) string {
	return orZero(sum(openIncidents(orUnnamed.and(`kind="` + kind + `"`))))
}

func incidentTable(queues scope) listing {
	open := openIncidents(queues)
	began := maxBy(perIncident+", suspects, proof", "last_over_time("+queues.series("dlx_incident_began_timestamp_seconds")+"[1d])")
	latest := fmt.Sprintf("1000 * topk by (%s) (1, %s) and %s", perIncident, began, "on ("+perIncident+") "+open)
	return listing{
		title:       "Open incidents",
		description: "The messages of one source that are exhausted, lost or merely arriving, until a quiet spell. The first two kinds page. Suspects stand in where no source is proven.",
		empty:       "Unknown: a broker is not in full view",
		height:      7,
		labels:      []string{"kind", "source_queue", "suspects", "reason", "queue", "vhost", "broker", "proof"},
		columns: []column{
			// NaN leaves the cell empty.
			{"messages", whole, orSay(open, "NaN * "+allSeen(), "kind", "None is open")},
			{"since", units.DateTimeFromNow, latest},
		},
		// By the alphabet, lost and exhausted then come before arrived.
		sortBy: "kind",
		linked: true,
	}
}
