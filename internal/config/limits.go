package config

import (
	"errors"

	"gopkg.in/yaml.v3"

	"github.com/dlx-exporter/dlx-exporter/internal/rules"
)

// maxExpandedBytes stops aliases that multiply. No file without aliases comes near it.
const maxExpandedBytes = 16 * MaxFileBytes

// expand counts a key or a value that is decoded, whether from its own place or through an alias.
func (d *decoder) expand(node *yaml.Node, path string) error {
	d.expanded += len(node.Value) + len(": \n")
	if d.expanded > maxExpandedBytes {
		return d.fail(node, path, errors.New("with its aliases written out, the file is larger than the limit of 16 MiB; remove aliases that multiply"))
	}
	return nil
}

// pattern compiles each text once, and only within the budget.
func (d *decoder) pattern(text string) (rules.Pattern, error) {
	if known, found := d.patterns[text]; found {
		return known, nil
	}
	if err := d.patternBudget.Spend(text); err != nil {
		return rules.Pattern{}, err
	}
	pattern, err := rules.ParsePattern(text)
	d.patterns[text] = pattern
	return pattern, err
}
