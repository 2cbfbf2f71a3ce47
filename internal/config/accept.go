package config

import (
	"errors"
	"fmt"
	"reflect"

	"gopkg.in/yaml.v3"
)

// Acceptance is one entry of the accept list: a finding that is known, and why it stays.
type Acceptance struct {
	Match   Pattern `yaml:"match"`
	VHost   Pattern `yaml:"vhost"`
	Problem string  `yaml:"problem"`
	Why     string  `yaml:"why"`
}

func (d *decoder) acceptances(node *yaml.Node, path string, into *[]Acceptance) error {
	if node.Kind != yaml.SequenceNode {
		return d.fail(node, path, errors.New(`must be a list; start each entry with "- match:"`))
	}
	for i, item := range node.Content {
		entry := Acceptance{VHost: everything()}
		if err := d.value(item, fmt.Sprintf("%s[%d]", path, i), reflect.ValueOf(&entry).Elem()); err != nil {
			return err
		}
		*into = append(*into, entry)
	}
	return nil
}
