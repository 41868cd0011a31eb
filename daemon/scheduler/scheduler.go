// Package scheduler tunes Go's scheduler for few wake-ups, which cost more than reading the logs does.
//
// With a second processor, Go wakes another thread whenever a goroutine wakes. And while any goroutine runs, Go's monitor
// thread wakes every 20 µs, unless the kernel may end its sleeps late.
package scheduler

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// process is global, as the settings are.
var process struct {
	sync.Mutex
	saving       bool
	parallelJobs int
}

// SaveWakeUps trades throughput for CPU time, or undoes that. A GOMAXPROCS in the environment stands.
func SaveWakeUps(on bool) {
	change(func() {
		process.saving = on
		if on {
			setTimerSlack(time.Millisecond)
		} else {
			setTimerSlack(50 * time.Microsecond) // the kernel's default
		}
	})
}

// UseAllProcessors holds for a parallel job, until it calls done.
func UseAllProcessors() (done func()) {
	change(func() { process.parallelJobs++ })
	return func() { change(func() { process.parallelJobs-- }) }
}

func change(edit func()) {
	process.Lock()
	defer process.Unlock()
	edit()
	switch {
	case os.Getenv("GOMAXPROCS") != "":
	case process.saving && process.parallelJobs == 0:
		runtime.GOMAXPROCS(1)
	default:
		runtime.SetDefaultGOMAXPROCS()
	}
}

// setTimerSlack avoids a needless change, since that waits for every thread, even one that hangs on a disk.
func setTimerSlack(slack time.Duration) {
	if old, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); old != int(slack) {
		_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0) // A build with cgo goes without.
	}
}
