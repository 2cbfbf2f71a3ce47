package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// Acceptance is one entry of the accept list: a finding that is known, and why it stays.
type Acceptance struct {
	Match   Pattern `yaml:"match"`
	VHost   Pattern `yaml:"vhost"`
	Problem string  `yaml:"problem"`
	Why     string  `yaml:"why"`
}

// Covers reports whether the entry accepts a problem.
func (a Acceptance) Covers(p topology.Problem) bool {
	return a.Problem == p.Kind && a.Match.Matches(p.Queue) && a.VHost.Matches(p.VHost)
}

// SplitProblems separates the problems that the accept list covers from those that stay open. Both keep their order.
func (c *Config) SplitProblems(problems []topology.Problem) (open, accepted []topology.Problem) {
	open, accepted = make([]topology.Problem, 0, len(problems)), []topology.Problem{}
	for _, p := range problems {
		if i := slices.IndexFunc(c.Accept, func(a Acceptance) bool { return a.Covers(p) }); i >= 0 {
			p.Why = c.Accept[i].Why
			accepted = append(accepted, p)
		} else {
			open = append(open, p)
		}
	}
	return open, accepted
}

func (d *decoder) acceptances(node *yaml.Node, path string, into *[]Acceptance) error {
	if node.Kind != yaml.SequenceNode {
		return d.fail(node, path, errors.New(`must be a list; start each entry with "- match:"`))
	}
	for i, item := range node.Content {
		entry := Acceptance{VHost: everything()}
		at := fmt.Sprintf("%s[%d]", path, i)
		if err := d.value(item, at, reflect.ValueOf(&entry).Elem()); err != nil {
			return err
		}
		kinds := strings.Join(topology.ProblemKinds, ", ")
		switch {
		case !d.has(at + ".match"):
			return d.fail(item, at+".match", errors.New(`is missing; add a pattern for the queue's name, such as match: 'scratch\..*'`))
		case !d.has(at + ".problem"):
			return d.fail(item, at+".problem", errors.New("is missing; add one of "+kinds))
		case !slices.Contains(topology.ProblemKinds, entry.Problem):
			return d.failAt(at+".problem", "must be one of "+kinds)
		}
		*into = append(*into, entry)
	}
	return nil
}
