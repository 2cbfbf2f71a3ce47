package explain

import (
	"strings"
	"testing"
)

func TestTheUsualReadPatternCoversDLQsAndNoWork(t *testing.T) {
	const (
		dlqs = `orders.dlq orders-dlq dlq.orders ordersDLQ ORDERS_DLQ orders.dead-letter dead_letter_queue DeadLetters orders.dead orders.dlx
			orders.parkingLot parking-lot.orders orders.parked orders-poison orders_error orders_skipped error`
		work = `orders celery payment.failed failed logs.error error.reports parking.events deadline.reminders orders.retry orders.wait
			poison.control dead.links dlx.audit.consumer`
	)
	for name := range strings.FieldsSeq(dlqs) {
		if !usualDLQ.MatchString(name) {
			t.Errorf("%s is missed", name)
		}
	}
	for name := range strings.FieldsSeq(work) {
		if usualDLQ.MatchString(name) {
			t.Errorf("%s is granted", name)
		}
	}
}
