//go:build upgrade

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dlx-exporter/dlx-exporter/internal/lab"
)

// The last commits whose taps were streams bound to the application's exchanges, and had internal exchanges.
const (
	boundStreamRelease = "f66a50c"
	internalRelease    = "9855f0d"
)

func buildRelease(t *testing.T, dir, commit string) string {
	archive, program := filepath.Join(dir, "source.tar"), filepath.Join(dir, "dlx-exporter")
	if output, err := exec.Command("git", "-C", lab.Root(t), "archive", "--output", archive, commit).CombinedOutput(); err != nil {
		t.Fatalf("this test builds commit %s, so it needs a clone with its history (git fetch --unshallow): %v: %s", commit, err, output)
	}
	for _, command := range [][]string{{"tar", "-xf", archive, "-C", dir}, {"go", "build", "-C", dir, "-buildvcs=false", "-o", program, "./cmd/dlx-exporter"}} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v: %s", command, err, output)
		}
	}
	return program
}

// leaveTap runs an earlier release until it has counted 10 dead letters of a source.
func leaveTap(e *exporter, release, source string) {
	e.infers = true // which leaves out the keys that those releases lack
	e.configure(e.settings)
	e.Process = lab.Start(e.t, filepath.Join(e.dir, "old.log"), e.env, release, "--config.file", e.configFile(), "--web.listen-address", e.address)
	e.AwaitReady(e.t, e.url)
	e.expect(series{"counting_info dlq tap": 1})
	e.vhost.Fail(source, 10)
	e.expect(series{"dead_letters_total dlq rejected " + source: 10})
	e.stop()
}

func TestUpgradeFromFormat1(t *testing.T) {
	release := buildRelease(t, t.TempDir(), boundStreamRelease)
	inVHosts(t, withStreams, func(t *testing.T, v *lab.VHost) {
		expectConversion(t, v, func(e *exporter) { leaveTap(e, release, "old") })
	})
}

func TestUpgradeFromFormat2(t *testing.T) {
	release := buildRelease(t, t.TempDir(), internalRelease)
	inVHosts(t, withStreams, func(t *testing.T, v *lab.VHost) {
		expectRestorable(t, v, func(e *exporter) { leaveTap(e, release, "work") })
	})
}
