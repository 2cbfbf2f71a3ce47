package depth

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	// maxWords keeps the pattern short, because the broker compiles it anew for each queue.
	maxWords      = 5
	maxCandidates = 20
	// maxExcess is how many queues a word may bring into a listing for each that is wanted.
	maxExcess = 3
)

var word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// Filter picks queues from a listing by words in their names, such as "dlq".
type Filter struct {
	words []string
	// matching is how many queues it picks, among those of the vhost.
	matching, among int
}

// NewFilter covers as many of the wanted names as a few words can, and few of the others among all.
func NewFilter(wanted, all []string) Filter {
	uses := map[string]int{"": len(wanted)} // the empty word is in every name
	for _, name := range wanted {
		for _, w := range word.FindAllString(name, -1) {
			uses[strings.ToLower(w)]++
		}
	}
	candidates := slices.SortedFunc(maps.Keys(uses), func(a, b string) int {
		return cmp.Or(cmp.Compare(uses[b], uses[a]), cmp.Compare(a, b))
	})
	candidates = candidates[:min(len(candidates), maxCandidates)]

	f := Filter{among: len(all)}
	wanted = lowered(wanted)
	all = lowered(all)
	for len(f.words) < maxWords {
		var best string
		var bestGain int
		for _, w := range candidates {
			if gain := maxExcess*containing(wanted, w) - containing(all, w); gain > bestGain {
				best = w
				bestGain = gain
			}
		}
		if bestGain == 0 {
			break
		}
		f.words = append(f.words, best)
		covered := func(name string) bool { return strings.Contains(name, best) }
		wanted = slices.DeleteFunc(wanted, covered)
		all = slices.DeleteFunc(all, covered)
	}
	f.matching = f.among - len(all)
	return f
}

func lowered(names []string) []string {
	lower := make([]string, len(names))
	for i, name := range names {
		lower[i] = strings.ToLower(name)
	}
	return lower
}

func containing(names []string, w string) (n int) {
	for _, name := range names {
		if strings.Contains(name, w) {
			n++
		}
	}
	return n
}

// Covers reports whether the listing will have that queue.
func (f Filter) Covers(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(f.words, func(w string) bool { return strings.Contains(name, w) })
}

// Pattern is the filter as a regular expression that ignores case.
func (f Filter) Pattern() string { return strings.Join(f.words, "|") }

// patternFor joins filters into one for the Prometheus plugin. It is "", for all queues, unless a short one covers all that are wanted.
func patternFor(wanted map[topology.Ref]bool, filters []Filter) string {
	const maxPatternBytes = 100
	var joined Filter
	for _, f := range filters {
		joined.words = append(joined.words, f.words...)
	}
	slices.Sort(joined.words)
	joined.words = slices.Compact(joined.words)
	for queue := range wanted {
		if !joined.Covers(queue.Name) {
			return ""
		}
	}
	if len(joined.Pattern()) > maxPatternBytes || joined.Covers("") {
		return ""
	}
	return "(?i)" + joined.Pattern()
}
