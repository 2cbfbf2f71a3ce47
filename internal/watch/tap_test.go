package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/explain"
	"github.com/dlx-exporter/dlx-exporter/internal/tap"
)

func TestNewsOfTheClusterLeadsToAFreshLookAtTheTap(t *testing.T) {
	m := New(Continuous)
	play(m, 0, withTap(describe(t, quorum)), Polled{Depth: depthOf(0, 0)}, TapChecked{Bound: true})
	check, asked := find[KeepTap](play(m, time.Second, ClusterChanged{tap.Cluster{Alarm: true}}))
	if !asked || !check.Cluster.Alarm || !check.Recheck || !check.Since.Equal(epoch.Add(time.Second)) {
		t.Errorf("got %+v", check)
	}
}

func TestATapThatIsFinishedInAFullClusterGoesAgain(t *testing.T) {
	m := New(Continuous)
	play(m, 0, withTap(describe(t, quorum)), Polled{Depth: depthOf(0, 0)}, ClusterChanged{tap.Cluster{Full: explain.ClusterLimit("full")}})
	if check, _ := find[KeepTap](play(m, 0, TapChecked{Bound: true, Declared: true})); !check.MakeRoom {
		t.Errorf("got %+v", check)
	}
}

func TestATapIsExaminedOnceForEachSetOfNodes(t *testing.T) {
	m := New(Continuous)
	play(m, 0, withTap(describe(t, quorum)), Polled{Depth: depthOf(0, 0)}, TapChecked{Bound: true})
	for _, step := range []struct {
		running string
		want    bool
	}{{"a", false}, {"a b c", true}, {"a b c", false}, {"a b", true}} {
		check, _ := find[KeepTap](play(m, 0, ClusterChanged{tap.Cluster{Running: strings.Fields(step.running)}}, TapChecked{Bound: true}))
		if check.NodesChanged != step.want {
			t.Errorf("with %s: got %+v", step.running, check)
		}
	}
}
