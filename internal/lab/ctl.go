package lab

import (
	"path/filepath"
	"slices"
)

// Eval runs an Erlang expression in the node, for settings that would lock the lab out if they applied from the start.
func (b *Broker) Eval(t Failer, expression string) {
	t.Helper()
	b.ctl(t, "eval", expression)
}

func (b *Broker) ctl(t Failer, args ...string) {
	t.Helper()
	output(t, "env", slices.Concat(b.env, []string{filepath.Join(filepath.Dir(b.server), "rabbitmqctl")}, args)...)
}
