package topology

import (
	"slices"
	"strings"
)

// topicNode is a trie of the words in topic binding keys.
type topicNode struct {
	children map[string]*topicNode
	bound    *group
}

// topicWords splits a key as the broker does, for which an empty key has no words.
func topicWords(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func hasWildcard(bindingKey string) bool {
	return slices.ContainsFunc(topicWords(bindingKey), func(word string) bool { return word == "*" || word == "#" })
}

// at returns the node of a pattern, which it adds if need be.
func (n *topicNode) at(pattern []string) *topicNode {
	for _, word := range pattern {
		if n.children == nil {
			n.children = map[string]*topicNode{}
		}
		if n.children[word] == nil {
			n.children[word] = &topicNode{}
		}
		n = n.children[word]
	}
	return n
}

func (n *topicNode) match(words []string) []*group {
	type position struct {
		node *topicNode
		word int
	}
	var found []*group
	seen := map[position]bool{} // keeps "#.#.#" from taking exponential time
	var walk func(node *topicNode, word int)
	walk = func(node *topicNode, word int) {
		if node == nil || seen[position{node, word}] {
			return
		}
		seen[position{node, word}] = true
		if word == len(words) && node.bound != nil {
			found = append(found, node.bound)
		}
		if word < len(words) {
			walk(node.children[words[word]], word+1)
			walk(node.children["*"], word+1)
		}
		if hash := node.children["#"]; hash != nil {
			for rest := word; rest <= len(words); rest++ {
				walk(hash, rest)
			}
		}
	}
	walk(n, 0)
	return found
}
