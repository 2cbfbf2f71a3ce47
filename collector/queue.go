package collector

import "github.com/dlx-exporter/dlx-exporter/internal/monitor"

func (s scrape) queue(q monitor.Queue) {
	role := string(q.Role)
	s.value(s.queueInfo, 1, role, string(q.Type))
	s.known(s.messages, q.Messages, role)
	s.known(s.consumers, q.Consumers, role)
	s.known(s.maxMessages, q.MaxMessages, role)
	s.timestamp(s.lastDrain, q.LastDrain, role)
	if q.TTLSeconds.Known {
		s.value(s.ttl, q.TTLSeconds.V, role)
	}
}

func (s scrape) sample(q monitor.Queue) {
	if q.Status.Code != "" {
		s.value(s.sampleStatus, 1, string(q.Status.Code))
	}
	sample := q.Sample
	if sample == nil {
		return
	}
	exhausted := map[string]int{}
	for _, group := range sample.Groups {
		s.value(s.sampleMessages, float64(group.Messages), group.Source, string(group.Reason))
		exhausted[group.Source] += group.Exhausted
	}
	for source, n := range exhausted {
		s.value(s.sampleExhausted, float64(n), source)
	}
	for reason, deaths := range sample.Deaths {
		s.histogram(s.sampleDeaths, deaths, string(reason))
	}
	for exception, n := range sample.Exceptions {
		s.value(s.sampleExceptions, float64(n), exception)
	}
	s.timestamp(s.sampleOldest, sample.Oldest)
	s.timestamp(s.sampleTime, sample.Time)
	if sample.Coverage.Known {
		s.value(s.sampleCoverage, sample.Coverage.V)
	}
}

func (s scrape) arrivals(q monitor.Queue) {
	if q.Counting != "" {
		s.value(s.countingInfo, 1, string(q.Counting))
	}
	if q.Tap.Code != "" {
		s.value(s.tapStatus, 1, string(q.Tap.Code))
	}
	s.known(s.streamLag, q.Lag)
	s.known(s.streamMissed, q.Missed)
	if q.Arrivals == nil {
		return
	}
	for origin, n := range q.Arrivals.ByOrigin {
		s.value(s.deadLetters, float64(n), origin.Source, string(origin.Reason))
	}
	for source, n := range q.Arrivals.Exhausted {
		s.value(s.retriesExhausted, float64(n), source)
	}
	s.histogram(s.arrivalDeaths, q.Arrivals.Deaths)
}
