package scheduler

import (
	"runtime"
	"testing"
)

func TestProcessors(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	runtime.SetDefaultGOMAXPROCS()
	all := runtime.GOMAXPROCS(0)
	expect := func(when string, want int) {
		t.Helper()
		if got := runtime.GOMAXPROCS(0); got != want {
			t.Errorf("%s: %d processors, want %d", when, got, want)
		}
	}
	SaveWakeUps(true)
	expect("while saving", 1)
	done := UseAllProcessors()
	UseAllProcessors()()
	SaveWakeUps(true)
	expect("in a job, after another job and a reload", all)
	done()
	expect("after the job", 1)
	SaveWakeUps(false)
	UseAllProcessors()()
	expect("when no longer saving", all)

	t.Setenv("GOMAXPROCS", "3")
	runtime.GOMAXPROCS(3)
	SaveWakeUps(true)
	expect("with the user's own setting", 3)
}
