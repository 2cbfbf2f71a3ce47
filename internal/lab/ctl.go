package lab

import "path/filepath"

// Eval runs an Erlang expression in the node, for settings that would lock the lab out if they applied from the start.
func (b *Broker) Eval(t Failer, expression string) {
	t.Helper()
	ctl := filepath.Join(filepath.Dir(b.server), "rabbitmqctl")
	output(t, "env", append(append([]string{}, b.env...), ctl, "eval", expression)...)
}
