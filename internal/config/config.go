// Package config loads and validates the configuration.
package config

import (
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/rules"
)

// Config is a validated configuration.
type Config struct {
	RabbitMQ         RabbitMQ      `yaml:"rabbitmq"`
	VHosts           VHosts        `yaml:"vhosts"`
	Counters         Counters      `yaml:"counters"`
	PollInterval     time.Duration `yaml:"poll_interval"`
	TopologyInterval time.Duration `yaml:"topology_interval"`
	rules.Set        `yaml:",inline"`

	hasRetiredKeys bool
}

// VHosts selects the vhosts to watch.
type VHosts struct {
	Include rules.Pattern `yaml:"include"`
	Exclude rules.Pattern `yaml:"exclude"`

	// Only replaces both patterns with one name.
	Only string
}

func defaults() *Config {
	return &Config{
		RabbitMQ:         RabbitMQ{Timeout: 30 * time.Second},
		VHosts:           VHosts{Include: rules.Everything()},
		Counters:         Counters{Enabled: true},
		PollInterval:     15 * time.Second,
		TopologyInterval: 2 * time.Minute,
		Set:              rules.Set{Settings: rules.Defaults()},
	}
}

// Selects reports whether a vhost is to be watched.
func (v VHosts) Selects(vhost string) bool {
	if v.Only != "" {
		return vhost == v.Only
	}
	return v.Include.Matches(vhost) && !v.Exclude.Matches(vhost)
}
