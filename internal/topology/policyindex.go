package topology

import (
	"cmp"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// maxCandidates bounds the policies that are tried against one name.
const maxCandidates = 1000

type rankedPolicy struct {
	Policy
	rank    float64
	pattern *regexp.Regexp // nil where RE2 cannot compile the broker's PCRE
	// catchAll means that the pattern asks for no particular text.
	catchAll bool
}

// policyIndex finds the few policies that may match a name, by the text that their patterns require.
// Trying them all would cost queues times policies.
type policyIndex struct {
	ranked []rankedPolicy
	byName map[string]*rankedPolicy
	// byClue and clueless hold positions in ranked.
	byClue      map[string][]int
	clueless    []int
	clueLengths []int
}

func indexPolicies(policies []Policy) policyIndex {
	x := policyIndex{ranked: make([]rankedPolicy, len(policies)), byName: make(map[string]*rankedPolicy, len(policies)), byClue: map[string][]int{}}
	for i, p := range policies {
		x.ranked[i].Policy = p
		x.ranked[i].rank, _ = p.Priority.Float64()
	}
	slices.SortFunc(x.ranked, func(a, b rankedPolicy) int {
		return cmp.Or(cmp.Compare(b.rank, a.rank), cmp.Compare(a.Name, b.Name))
	})

	choices, uses := make([][]clues, len(policies)), map[string]int{}
	for i := range x.ranked {
		p := &x.ranked[i]
		x.byName[p.Name] = p
		if tree, err := syntax.Parse(p.Pattern, syntax.Perl); err == nil {
			p.pattern, _ = regexp.Compile(p.Pattern)
			choices[i] = cluesOf(tree)
		}
		for _, clue := range slices.Concat(choices[i]...) {
			uses[clue]++
		}
	}
	crowd := func(c clues) (n int) {
		for _, clue := range c {
			n += uses[clue]
		}
		return n
	}
	lengths := map[int]bool{}
	for i, choice := range choices {
		if x.ranked[i].catchAll = len(choice) == 0; len(choice) == 0 {
			x.clueless = append(x.clueless, i)
			continue
		}
		for _, clue := range slices.MinFunc(choice, func(a, b clues) int { return cmp.Compare(crowd(a), crowd(b)) }) {
			x.byClue[clue], lengths[len(clue)] = append(x.byClue[clue], i), true
		}
	}
	x.clueLengths = slices.Sorted(maps.Keys(lengths))
	return x
}

// clues are pieces of text, in lower case, of which a matching name must contain at least one.
type clues []string

// cluesOf returns sets of clues that each hold for every match of a pattern.
func cluesOf(re *syntax.Regexp) (sets []clues) {
	switch re.Op {
	case syntax.OpLiteral:
		return []clues{{strings.ToLower(string(re.Rune))}}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			sets = append(sets, cluesOf(sub)...)
		}
	case syntax.OpAlternate:
		var oneOfEach clues
		for _, sub := range re.Sub {
			own := cluesOf(sub)
			if len(own) == 0 {
				return nil
			}
			oneOfEach = append(oneOfEach, own[0]...)
		}
		return []clues{oneOfEach}
	}
	return sets
}

// candidates returns the policies that may match a name, the highest priority first, or false if they are too many.
func (x policyIndex) candidates(name string) (found []*rankedPolicy, ok bool) {
	if len(x.clueless) > maxCandidates {
		return nil, false
	}
	positions := slices.Clone(x.clueless)
	name = strings.ToLower(name)
	for _, length := range x.clueLengths {
		for start := 0; start+length <= len(name); start++ {
			more := x.byClue[name[start:start+length]]
			if len(positions)+len(more) > maxCandidates {
				return nil, false
			}
			positions = append(positions, more...)
		}
	}
	slices.Sort(positions)
	for _, i := range slices.Compact(positions) {
		found = append(found, &x.ranked[i])
	}
	return found, true
}

// candidatesOrAll is candidates for a caller that must miss none, whatever it costs.
func (x policyIndex) candidatesOrAll(name string) []*rankedPolicy {
	found, ok := x.candidates(name)
	for i := 0; !ok && i < len(x.ranked); i++ {
		found = append(found, &x.ranked[i])
	}
	return found
}
