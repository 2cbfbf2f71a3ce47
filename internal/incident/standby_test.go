package incident

import (
	"testing"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

func (s *scene) tap(code status.Code) {
	s.facts.Taps = map[*topology.Queue]status.Code{s.queue("ship.dlq"): code}
	s.poll()
}

func onStandby(t *testing.T) *scene {
	s := newScene(t, allFinal)
	s.tap(status.Standby)
	s.deepen("ship.dlq", 5)
	s.tap(status.Pending)
	s.expect("exhausted ship.dlq<ship =5")
	if !s.list[0].Ends.IsZero() {
		t.Fatalf("its alert would be held: %+v", s.list[0])
	}
	return s
}

func TestAReplicaThatTakesATapOverTellsOnlyWhatWasLeftInIt(t *testing.T) {
	s := onStandby(t)
	s.tap(status.OK)
	s.expect()

	waited := death.Rise{Origin: death.Origin{Source: "ship", Reason: death.Rejected}, SeenLate: 2}
	s.facts.Arrivals = []Arrival{{Queue: s.queue("ship.dlq"), Rise: waited}}
	s.poll()
	s.expect("exhausted ship.dlq<ship =2")
	if i := s.list[0]; i.Inferred || i.Ends.Sub(i.Last) != 15*time.Minute {
		t.Errorf("got %+v", i)
	}

	// At other times, what is seen late has been told by depth.
	s.pass(catchUp)
	s.facts.Arrivals = []Arrival{{Queue: s.queue("ship.dlq"), Rise: waited}}
	s.poll()
	s.expect("exhausted ship.dlq<ship =2")
}

func TestAReplicaKeepsItsIncidentsWhereTheTapFails(t *testing.T) {
	s := onStandby(t)
	s.tap(status.Forbidden)
	s.tap(status.OK)
	s.expect("exhausted ship.dlq<ship =5")
	if s.list[0].Ends.IsZero() {
		t.Errorf("its alert would not be held: %+v", s.list[0])
	}
}

func TestAReplicaKeepsWhatItHasSeenItself(t *testing.T) {
	s := onStandby(t)
	s.count("ship.dlq", "ship", death.Rejected, 1, 1)
	s.poll()
	s.tap(status.OK)
	s.expect("exhausted ship.dlq<ship =6")
}
