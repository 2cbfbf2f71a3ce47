// Package config loads and validates the configuration.
package config

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Config is a validated configuration.
type Config struct {
	RabbitMQ         RabbitMQ      `yaml:"rabbitmq"`
	VHosts           VHosts        `yaml:"vhosts"`
	PollInterval     time.Duration `yaml:"poll_interval"`
	TopologyInterval time.Duration `yaml:"topology_interval"`
	Settings         `yaml:",inline"`
	Queues           []Rule       `yaml:"queues"`
	Labels           []Labelling  `yaml:"labels"`
	Accept           []Acceptance `yaml:"accept"`
}

// VHosts selects the vhosts to watch.
type VHosts struct {
	Include Pattern `yaml:"include"`
	Exclude Pattern `yaml:"exclude"`

	// Only replaces both patterns with one name.
	Only string
}

// Settings are the keys that a rule can override for some queues.
type Settings struct {
	MaxDeaths      int     `yaml:"max_deaths"`
	AttemptsHeader string  `yaml:"attempts_header"`
	Sample         Sample  `yaml:"sample"`
	Tap            Tap     `yaml:"tap"`
	Details        Details `yaml:"details"`
	Alert          Alert   `yaml:"alert"`
}

// Alert has the thresholds above which a queue's alerts fire.
type Alert struct {
	Exhausted Threshold     `yaml:"exhausted"`
	Arrived   Threshold     `yaml:"arrived"`
	MaxAge    time.Duration `yaml:"max_age"`
}

// DefaultAlert is what the alert rules assume of a queue that exports no threshold.
func DefaultAlert() Alert { return Alert{MaxAge: 24 * time.Hour} }

// Sample says whether, how often and how far a dead-letter queue is read.
type Sample struct {
	Enabled         bool          `yaml:"enabled"`
	Interval        time.Duration `yaml:"interval"`
	RefreshInterval time.Duration `yaml:"refresh_interval"`
	MaxMessages     int           `yaml:"max_messages"`
	MaxBytes        Size          `yaml:"max_bytes"`
	WithConsumers   bool          `yaml:"with_consumers"`
	UnlimitedQuorum bool          `yaml:"unlimited_quorum"`

	// ByRule is true where a rule itself switches sampling on, which is what it takes to read a Symfony failure queue.
	ByRule bool
}

// Tap says whether a queue gets a tap, and bounds a new one.
type Tap struct {
	Enabled  bool          `yaml:"enabled"`
	MaxBytes Size          `yaml:"max_bytes"`
	MaxAge   time.Duration `yaml:"max_age"`
	// Expires is how long a tap goes on receiving with no exporter.
	Expires time.Duration `yaml:"expires"`
}

// Details says what is kept of single messages.
type Details struct {
	Enabled bool     `yaml:"enabled"`
	Headers []string `yaml:"headers"`
}

// Reading says what to take from the messages of a queue.
func (s Settings) Reading(queue string) death.Reading {
	return death.Reading{Queue: queue, AttemptsHeader: s.AttemptsHeader, Details: s.Details.Enabled, Headers: s.Details.Headers}
}

// Rule is one entry of the queues list. Its Settings are complete: keys left out hold the global values.
type Rule struct {
	Match    Pattern       `yaml:"match"`
	VHost    Pattern       `yaml:"vhost"`
	Role     topology.Role `yaml:"role"`
	Settings `yaml:",inline"`

	// NamesTap is true where the rule itself sets tap.enabled, which is what it takes to tap a delay queue.
	NamesTap bool
}

func defaults() *Config {
	return &Config{
		RabbitMQ:         RabbitMQ{Timeout: 30 * time.Second},
		VHosts:           VHosts{Include: everything()},
		PollInterval:     15 * time.Second,
		TopologyInterval: 2 * time.Minute,
		Settings: Settings{
			MaxDeaths: 3,
			Sample: Sample{
				Enabled:         true,
				Interval:        30 * time.Second,
				RefreshInterval: 30 * time.Minute,
				MaxMessages:     1000,
				MaxBytes:        64 << 20,
			},
			Tap:     Tap{MaxBytes: 64 << 20, MaxAge: 7 * 24 * time.Hour, Expires: time.Hour},
			Details: Details{Enabled: true},
			Alert:   DefaultAlert(),
		},
	}
}

// Selects reports whether a vhost is to be watched.
func (v VHosts) Selects(vhost string) bool {
	if v.Only != "" {
		return vhost == v.Only
	}
	return v.Include.Matches(vhost) && !v.Exclude.Matches(vhost)
}

// For returns the first rule that matches a queue, or one with the global settings.
func (c *Config) For(vhost, queue string) Rule {
	for _, rule := range c.Queues {
		if rule.Match.Matches(queue) && rule.VHost.Matches(vhost) {
			return rule
		}
	}
	return Rule{Settings: c.Settings}
}

// Roles returns the roles that the rules assign in a vhost.
func (c *Config) Roles(vhost string) func(queue string) topology.Role {
	return func(queue string) topology.Role { return c.For(vhost, queue).Role }
}

// UsesTaps reports whether any queue can have a tap.
func (c *Config) UsesTaps() bool {
	for _, rule := range c.Queues {
		if rule.Tap.Enabled {
			return true
		}
	}
	return c.Tap.Enabled
}

// WantsTap reports whether a queue that matches the rule is to be tapped. A stream is followed directly.
func (r Rule) WantsTap(q *topology.Queue) bool {
	return r.Tap.Enabled && q.Type != topology.Stream && (q.Role == topology.DeadLetter || q.Role == topology.Delay && r.NamesTap)
}

// Consent is the part of the settings that the verdict on reading a queue depends on.
func (s Sample) Consent() topology.Consent {
	return topology.Consent{
		Enabled:         s.Enabled,
		WithConsumers:   s.WithConsumers,
		UnlimitedQuorum: s.UnlimitedQuorum,
		Redelivery:      s.ByRule,
		MaxBytes:        int64(s.MaxBytes),
	}
}
