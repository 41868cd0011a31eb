package daemon

import (
	"runtime"
	"testing"
)

func TestOnlyTheGateGetsEveryProcessor(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	runtime.SetDefaultGOMAXPROCS()
	all := runtime.GOMAXPROCS(0)
	for _, step := range []struct {
		hasGate bool
		want    int
	}{{false, 1}, {true, all}, {false, 1}} {
		if tuneScheduler(step.hasGate); runtime.GOMAXPROCS(0) != step.want {
			t.Errorf("with gate %v: %d processors, want %d", step.hasGate, runtime.GOMAXPROCS(0), step.want)
		}
	}
	t.Setenv("GOMAXPROCS", "3")
	runtime.GOMAXPROCS(3)
	if tuneScheduler(false); runtime.GOMAXPROCS(0) != 3 {
		t.Error("the user's GOMAXPROCS was overridden")
	}
}
