// Command bench measures the exporter on a real broker, beside plain alternatives. It needs Linux's /proc.
//
//	go run ./tools/bench [PART...]
package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"

	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

// brokerVersion may also be the path of a rabbitmq-server.
var brokerVersion = cmp.Or(os.Getenv("DLX_BENCH_BROKER"), "4.2.5")

type bench struct {
	t           lab.Failer
	dir, binary string
}

func main() {
	lab.Main(func(t lab.Program, dir string) {
		lab.Check(t, os.Setenv("CGO_ENABLED", "0")) // as in a release
		b := bench{t, dir, lab.BuildExporter(t, dir)}
		parts := map[string]func(){
			"audit":     b.audit,
			"brokers":   b.brokers,
			"deep":      b.deep,
			"inbox":     b.inbox,
			"large":     b.large,
			"no-plugin": b.withoutPlugin,
			"outage":    b.outage,
			"requests":  b.requests,
			"scale":     b.scale,
			"search":    b.search,
			"taps":      b.taps,
		}
		names := os.Args[1:]
		if len(names) == 0 {
			names = []string{"scale", "deep", "inbox", "taps", "outage", "audit", "search"}
		}
		// The audit goes first, while this process is small: a child's peak memory starts at its parent's.
		if i := slices.Index(names, "audit"); i > 0 {
			names = slices.Concat([]string{"audit"}, names[:i], names[i+1:])
		}
		for _, name := range names {
			if parts[name] == nil {
				t.Fatalf("there is no benchmark %q; choose from %v", name, slices.Sorted(maps.Keys(parts)))
			}
			fmt.Printf("%s, on %d cores\n", name, runtime.NumCPU())
			parts[name]()
		}
	})
}

func result(measure, format string, args ...any) {
	fmt.Printf("  %-58s %s\n", measure, fmt.Sprintf(format, args...))
}
