package topology

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The search for one pattern may take freeKeySteps. Beyond them, all searches of a vhost share maxKeySteps.
const (
	freeKeySteps = 256
	maxKeySteps  = 2_000_000
	maxKeyBytes  = 255
)

// behind is the binding keys that decide where one dead-letter exchange sends a key, as the roots of tries.
type behind struct {
	roots []*topicNode
	// examples has the answer for each pattern that has been asked about.
	examples map[string][]string
}

// keysLike returns keys that match a topic pattern, at least one for each way that such a key can take from the exchange.
// It is nil where there were no steps left to find them all.
func (r *router) keysLike(pattern, exchangeName string) []string {
	b := r.behind[exchangeName]
	if b == nil {
		b = &behind{roots: r.triesBehind(exchangeName), examples: map[string][]string{}}
		r.behind[exchangeName] = b
	}
	keys, asked := b.examples[pattern]
	if !asked && b.roots != nil {
		steps := 0
		keys = examplesOf(pattern, b.roots, func(n int) bool {
			if steps += n; steps > freeKeySteps {
				r.keySteps += n
			}
			return steps <= freeKeySteps || r.keySteps <= maxKeySteps
		})
		// Which of the queues an application means to name cannot be told.
		if exchangeName == "" && slices.ContainsFunc(keys, r.vhost.Has) {
			keys = nil
		}
		b.examples[pattern] = keys
	}
	// Each source that asks keeps a route for every key.
	if len(keys) > freeSteps {
		if r.keySteps += len(keys); r.keySteps > maxKeySteps {
			return nil
		}
	}
	return keys
}

func (r *router) triesBehind(exchangeName string) (roots []*topicNode) {
	if exchangeName == "" {
		names := &exchange{byKey: map[string]*group{}}
		for _, q := range r.vhost.Queues {
			names.byKey[q.Name] = &group{}
		}
		return []*topicNode{names.trie()}
	}
	first := r.vhost.exchanges[exchangeName]
	seen := map[*exchange]bool{first: true, nil: true}
	for pending := []*exchange{first}; first != nil && len(pending) > 0; pending = pending[1:] {
		x := pending[0]
		if len(seen) > freeSteps {
			r.keySteps++
		}
		if len(seen) > freeSteps && r.keySteps > maxKeySteps {
			return nil
		}
		next := []*exchange{r.vhost.exchanges[x.alternate.V]}
		if roots = append(roots, x.trie()); x.all != nil {
			next = append(next, x.all.exchanges...)
		}
		for _, onward := range next {
			if !seen[onward] {
				seen[onward], pending = true, append(pending, onward)
			}
		}
	}
	return roots
}

// trie has a direct exchange's keys too. One with a wildcard is left out: it is none there, and nobody publishes with such a key.
func (x *exchange) trie() *topicNode {
	if x.topics.children == nil {
		for key, bound := range x.byKey {
			if !hasWildcard(key) {
				x.topics.at(topicWords(key)).bound = bound
			}
		}
	}
	return &x.topics
}

// place is where a key has got to in a trie. In a "#" it can take further words and stay.
type place struct {
	node   *topicNode
	inHash bool
}

// examplesOf reads all keys of a pattern at once, word by word, and stops where keys can no longer be told apart by the tries.
// spend is asked for each piece of work.
func examplesOf(pattern string, roots []*topicNode, spend func(steps int) bool) (keys []string) {
	type state struct {
		words         []string
		entry, onward []place
	}
	var entry topicNode
	entry.at(topicWords(pattern)).bound = &group{}
	start := state{entry: enter(nil, &entry, false)}
	if !spend(len(roots)) {
		return nil
	}
	for _, root := range roots {
		start.onward = enter(start.onward, root, false)
	}
	numbers, seen, ways := map[*topicNode]uint64{}, map[string]bool{}, map[string]bool{}
	firstTime := func(among map[string]bool, places []place) bool {
		var all []uint64
		for _, p := range places {
			if numbers[p.node] == 0 {
				numbers[p.node] = uint64(len(numbers) + 1)
			}
			all = append(all, numbers[p.node])
		}
		var name []byte
		for _, n := range slices.Compact(slices.Sorted(slices.Values(all))) {
			name = binary.AppendUvarint(name, n)
		}
		was := among[string(name)]
		among[string(name)] = true
		return !was
	}
	for pending := []state{start}; len(pending) > 0; pending = pending[1:] {
		s := pending[0]
		if len(s.words) > 0 && len(matched(s.entry)) > 0 && firstTime(ways, matched(s.onward)) {
			keys = append(keys, strings.Join(s.words, "."))
		}
		if !spend(choices(s.entry, s.onward)) {
			return nil
		}
		for _, word := range wordsAfter(s.entry, s.onward) {
			next := state{append(slices.Clip(s.words), word), advance(s.entry, word), advance(s.onward, word)}
			if !spend(1 + len(s.onward) + len(next.onward)) {
				return nil
			}
			// One empty word would be the empty key, which has none.
			if key := strings.Join(next.words, "."); key != "" && len(key) <= maxKeyBytes && firstTime(seen, slices.Concat(next.entry, next.onward)) {
				pending = append(pending, next)
			}
		}
	}
	// The empty key makes a poor example, so it comes last.
	if len(matched(start.entry)) > 0 && firstTime(ways, matched(start.onward)) {
		keys = append(keys, "")
	}
	return keys
}

// enter adds a node, and each "#" after it, which may stand for no word.
func enter(places []place, node *topicNode, inHash bool) []place {
	for ; node != nil; node, inHash = node.children["#"], true {
		places = append(places, place{node, inHash})
	}
	return places
}

func advance(places []place, word string) (next []place) {
	for _, p := range places {
		if next = enter(enter(next, p.node.children[word], false), p.node.children["*"], false); p.inHash {
			next = enter(next, p.node, true)
		}
	}
	seen := make(map[place]bool, len(next))
	return slices.DeleteFunc(next, func(p place) (again bool) {
		again, seen[p] = seen[p], true
		return again
	})
}

func matched(places []place) []place {
	return slices.DeleteFunc(slices.Clone(places), func(p place) bool { return p.node.bound == nil })
}

func allowsAny(entry []place) bool {
	return slices.ContainsFunc(entry, func(p place) bool { return p.inHash || p.node.children["*"] != nil })
}

// choices is the work of wordsAfter.
func choices(entry, onward []place) (n int) {
	for i := 0; i < len(onward) && allowsAny(entry); i++ {
		n += len(onward[i].node.children)
	}
	return n
}

// wordsAfter returns the words that the pattern allows next. Where it allows any, they are those that a trie knows, and one that none does.
func wordsAfter(entry, onward []place) []string {
	words := map[string]bool{}
	open := allowsAny(entry)
	if open {
		entry = slices.Concat(entry, onward)
	}
	for _, p := range entry {
		for word := range p.node.children {
			if word != "*" && word != "#" {
				words[word] = true
			}
		}
	}
	known := slices.Sorted(maps.Keys(words))
	if !open {
		return known
	}
	other := "x"
	for i := 2; words[other]; i++ {
		other = "x" + strconv.Itoa(i)
	}
	return append([]string{other}, known...)
}
