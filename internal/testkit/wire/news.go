package wire

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// News gathers what a consumer reports on its own goroutine. The zero News is ready.
type News struct {
	mu    sync.Mutex
	words []string
}

// Add notes a word.
func (n *News) Add(word string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.words = append(n.words, word)
}

// Has reports whether a word has been noted.
func (n *News) Has(word string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Contains(n.words, word)
}

// Expect waits for as many words as are wanted, which have spaces between them, and then compares them all.
func (n *News) Expect(t *testing.T, want string) {
	t.Helper()
	var got []string
	Await(t, fmt.Sprintf("the news %q", want), func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		got = slices.Clone(n.words)
		return len(got) >= len(strings.Fields(want))
	})
	if strings.Join(got, " ") != want {
		t.Fatalf("heard %q, want %q", strings.Join(got, " "), want)
	}
}

// Await waits until a condition holds.
func Await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
