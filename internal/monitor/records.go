package monitor

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/records"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

// LogLettersTo names what takes each dead letter that details.log asks for. That must not wait. Call it before Run.
func (m *Monitor) LogLettersTo(write func(vhost, queue string, message snapshot.Message)) {
	m.writeLetter = write
}

// recorded keeps the records of all queues within their budget.
func (r *runner) recorded() {
	if !r.recordBudget.Added(time.Now()) {
		return
	}
	var queues []*queue
	var lists []*records.List
	for _, v := range r.vhosts {
		for _, q := range v.queues {
			queues = append(queues, q)
			lists = append(lists, q.machine.Records())
		}
	}
	if r.recordBudget.Trim(lists) {
		for _, q := range queues {
			q.stepped = true // or its view would hold on to what was forgotten
		}
	}
}
