package watch

import (
	"slices"
	"testing"
)

func TestAQueueThatLeadsOnIsNotReadWhileItMayHoldPublishedMessages(t *testing.T) {
	published := func(messages, total int64) Depth {
		depth := depthOf(messages, 10*messages)
		depth.Published = total
		return depth
	}
	direct := depthOf(5, 0)
	direct.Direct = true
	for name, test := range map[string]struct {
		change func(*Described)
		depths []Depth
		want   []int
	}{
		"only dead letters":              {nil, []Depth{published(5, 0)}, []int{0}},
		"published ones":                 {nil, []Depth{published(5, 2), published(6, 2)}, nil},
		"and then the broker restarts":   {nil, []Depth{published(5, 2), direct, published(5, 0)}, nil},
		"and then it is emptied":         {nil, []Depth{published(5, 2), published(0, 2), published(0, 2), published(1, 2), published(1, 2)}, []int{1, 4}},
		"before its first statistics":    {nil, []Depth{direct, published(5, 0)}, []int{1}},
		"the broker counts no publishes": {func(d *Described) { d.Broker.RatesOff = true }, []Depth{published(5, 0)}, nil},
		"its own rule allows it":         {func(d *Described) { d.Rule.Sample.ByRule = true }, []Depth{published(5, 2)}, []int{0}},
	} {
		about := describeAll(t, `"queues": [{"name": "dlq", "arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parking"}},
			{"name": "parking"}, {"name": "work", "arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"}}]`)
		if test.change != nil {
			test.change(&about)
		}
		if got := pollsThatRead(about, test.depths...); !slices.Equal(got, test.want) {
			t.Errorf("%s: read at the polls %v, want %v", name, got, test.want)
		}
	}
}
