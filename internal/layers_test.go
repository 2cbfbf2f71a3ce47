// Package internal_test holds the layering that docs/architecture.md describes.
package internal_test

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/dlx-exporter/dlx-exporter/internal/"

// pure lists the pure packages. Each may import only those before it, and so reaches nothing else through them.
var pure = strings.Fields("optional status explain death topology rules schedule timeline count infer records incident snapshot oldtap tap follow watch")

// others lists the rest, each with the packages that it may import beside the pure ones.
var others = map[string]string{
	"config": "", "audit/input": "", "lab": "", "fixture": "", "recording": "",
	"broker": "config", "monitor": "config broker", "audit": "config broker audit/input", "report": "audit audit/input search", "search": "", "letterlog": "", "web": "report search",
	"../collector": "",
}

// computing is the part of the standard library that a pure package may import.
var computing = strings.Fields(`bytes cmp container/list crypto/sha256 encoding/binary encoding/hex encoding/json errors fmt hash/fnv
	iter maps math net/url reflect regexp regexp/syntax slices strconv strings time unicode unicode/utf8 unique`)

// impure is what those packages have of clocks and output.
var impure = regexp.MustCompile(`^(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|New.*|LoadLocation)|fmt\.(Print|Scan).*)$`)

// advice finds a command to paste, or a sentence.
var advice = regexp.MustCompile(`rabbitmqctl set_|^.[A-Z]\w*( \S+){5,}\.`)

func load(t *testing.T, name string) *build.Package {
	pkg, err := build.ImportDir(name, 0)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func inspect(t *testing.T, name string, visit func(at token.Position, node ast.Node)) {
	files := token.NewFileSet()
	for _, file := range load(t, name).GoFiles {
		tree, err := parser.ParseFile(files, filepath.Join(name, file), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(tree) {
			visit(files.Position(node.Pos()), node)
		}
	}
}

func TestEveryPackageHasItsLayer(t *testing.T) {
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if _, listed := others[entry.Name()]; entry.IsDir() && !listed && !slices.Contains(pure, entry.Name()) {
			t.Errorf("%s is in neither list", entry.Name())
		}
	}
	for name, allowed := range others {
		for _, path := range load(t, name).Imports {
			if own, ok := strings.CutPrefix(path, module); ok && !slices.Contains(pure, own) && !slices.Contains(strings.Fields(allowed), own) {
				t.Errorf("%s imports %s", name, own)
			}
		}
	}
}

func TestAPurePackageReachesNoNetworkClockLockOrLogger(t *testing.T) {
	for i, name := range pure {
		for _, path := range load(t, name).Imports {
			if own, ok := strings.CutPrefix(path, module); ok && !slices.Contains(pure[:i], own) || !ok && !slices.Contains(computing, path) {
				t.Errorf("%s imports %s", name, path)
			}
		}
		inspect(t, name, func(at token.Position, node ast.Node) {
			switch node := node.(type) {
			case *ast.GoStmt, *ast.ChanType:
				t.Errorf("%s: a goroutine or a channel", at)
			case *ast.SelectorExpr:
				if pkg, ok := node.X.(*ast.Ident); ok && impure.MatchString(pkg.Name+"."+node.Sel.Name) {
					t.Errorf("%s: %s.%s", at, pkg.Name, node.Sel.Name)
				}
			}
		})
	}
}

func TestAdviceIsWordedOnlyInExplain(t *testing.T) {
	for _, name := range strings.Fields("topology rules count infer oldtap tap follow watch broker monitor audit") {
		inspect(t, name, func(at token.Position, node ast.Node) {
			if text, ok := node.(*ast.BasicLit); ok && advice.MatchString(text.Value) {
				t.Errorf("%s: %s", at, text.Value)
			}
		})
	}
}
