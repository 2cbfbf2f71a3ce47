package report

import (
	"cmp"
	"fmt"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/infer"
)

// Estimate words a burst, without its evidence.
func Estimate(b infer.Burst) string {
	how := map[death.Reason]string{
		death.DeliveryLimit: "count-maxed at a delivery limit", death.Rejected: "rejected", death.Expired: "expired", death.MaxLen: "pushed out of a full queue",
	}[b.Reason]
	text := fmt.Sprintf("About %s %s in %s", Number(b.Messages), how, cmp.Or(b.Origin(), "a queue that cannot be named"))
	switch {
	case b.Lost:
		return text + ", and reached no other queue"
	case b.Queue != "":
		return text + ", and reached " + b.Queue
	}
	return text
}

// estimates lists those of a single look, which reaches back for infer.Span.
func (p *page) estimates(indent string, bursts []infer.Burst) {
	for _, b := range bursts {
		where := ""
		if b.Lost {
			where = fmt.Sprintf(" (vhost %s)", b.VHost)
		}
		p.paragraph(indent, fmt.Sprintf("Inferred, of the last %s%s: %s. Evidence: %s.", Duration(infer.Span.Seconds()), where, Estimate(b), b.Because))
	}
}
