package web

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// maxSources is how many sources of one queue the pages look at.
const maxSources = 1000

// owners are the configured labels of one broker's queues.
type owners struct {
	rules    *config.Set
	listedAt map[string]time.Time
	// ofQueue has, for each watched queue, its own labels and those of its sources. all has every one of them.
	ofQueue map[topology.Ref][]term
	all     map[term]bool
}

// ownerCache keeps each broker's owners until its queues are listed again. At 50,000 queues they take longer than a page may.
type ownerCache struct {
	mu       sync.Mutex
	byBroker map[string]*owners
}

func (c *ownerCache) of(s *snapshot.Snapshot) *owners {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byBroker == nil {
		c.byBroker = map[string]*owners{}
	}
	cached := c.byBroker[s.Name]
	if cached == nil || cached.rules != s.Rules || !maps.Equal(cached.listedAt, s.ListedAt) {
		c.byBroker[s.Name] = findOwners(s)
	}
	return c.byBroker[s.Name]
}

func findOwners(s *snapshot.Snapshot) *owners {
	o := &owners{rules: s.Rules, listedAt: s.ListedAt, ofQueue: map[topology.Ref][]term{}, all: map[term]bool{}}
	if s.Rules == nil || len(s.Rules.Labels) == 0 {
		return o
	}
	for _, vhost := range s.Topology {
		for _, q := range vhost.Queues {
			if !q.Role.Watched() {
				continue
			}
			labels := map[term]bool{}
			for _, name := range withSources(vhost, q) {
				for _, label := range termsOf(s.Rules.LabelsOf(vhost.Name, name)) {
					labels[label] = true
				}
			}
			o.ofQueue[topology.RefTo(vhost.Name, q.Name)] = slices.Collect(maps.Keys(labels))
			maps.Copy(o.all, labels)
		}
	}
	return o
}

// withSources names a queue and those whose dead letters it may get.
func withSources(vhost *topology.VHost, q *topology.Queue) []string {
	sources := vhost.Candidates(q)
	return append(topology.Names(sources[:min(len(sources), maxSources)]), q.Name)
}
