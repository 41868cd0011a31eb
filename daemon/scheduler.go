package daemon

import (
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tuneScheduler saves wake-ups, which cost more than reading the logs does. A gate needs throughput instead.
//
// With a second processor, Go wakes another thread whenever a goroutine wakes. And while any goroutine runs, Go's monitor
// thread wakes every 20 µs, unless the kernel may end its sleeps late.
func tuneScheduler(hasGate bool) {
	switch {
	case os.Getenv("GOMAXPROCS") != "":
	case hasGate:
		runtime.SetDefaultGOMAXPROCS()
		setTimerSlack(50 * time.Microsecond) // the kernel's default
	default:
		runtime.GOMAXPROCS(1)
		setTimerSlack(time.Millisecond)
	}
}

// setTimerSlack avoids a needless change, since that waits for every thread, even one that hangs on a disk.
func setTimerSlack(slack time.Duration) {
	if old, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); old != int(slack) {
		_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0) // A build with cgo goes without.
	}
}
