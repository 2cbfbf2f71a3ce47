package config

import (
	"errors"
	"net/url"
	"regexp"

	"github.com/dlx-exporter/dlx-exporter/internal/rules"
)

// amazonMQ matches the hosts of a service that does not support streams, and warns that one loses data.
var amazonMQ = regexp.MustCompile(`(?i)\.mq\.[a-z0-9-]+\.(amazonaws\.com(\.cn)?|on\.aws)\.?$`)

func parseJournal(text string) (rules.Journal, error) {
	switch journal := rules.Journal(text); journal {
	case rules.AutoJournal, rules.StreamJournal, rules.NoJournal:
		return journal, nil
	}
	return "", errors.New("must be auto, stream or none")
}

// settleJournals replaces each tap.journal that is auto by what suits the broker's address.
func (c *Config) settleJournals() {
	suitable := rules.StreamJournal
	for _, address := range []string{c.RabbitMQ.ManagementURL, c.RabbitMQ.AMQPURL} {
		if parsed, err := url.Parse(address); err == nil && amazonMQ.MatchString(parsed.Hostname()) {
			suitable = rules.NoJournal
		}
	}
	settle := func(tap *rules.Tap) {
		if tap.Journal == rules.AutoJournal {
			tap.Journal = suitable
		}
	}
	settle(&c.Tap)
	for i := range c.Queues {
		settle(&c.Queues[i].Tap)
	}
}
