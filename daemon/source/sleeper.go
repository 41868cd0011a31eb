package source

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A sleeper parks one goroutine until a time or, if asked, until an input has something to read.
//
// It exists because waking up is most of what following a log costs. A descriptor in Go's own poller wakes a thread
// for each write to it, even while no goroutine waits for it, and a Go timer wakes three. So the input and a timerfd
// are kept in an epoll set, and Go polls only the set.
type sleeper struct {
	set          *os.File
	conn         syscall.RawConn
	setFD, timer int
	input        int // -1 if there is none
	listening    bool
}

func newSleeper(input int) (*sleeper, error) {
	setFD, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	s := &sleeper{setFD: setFD, input: input}
	// os.NewFile polls only a descriptor that does not block.
	err = unix.SetNonblock(setFD, true)
	s.set = os.NewFile(uintptr(setFD), "epoll")
	var connErr, timerErr error
	s.conn, connErr = s.set.SyscallConn()
	s.timer, timerErr = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	if err := errors.Join(err, connErr, timerErr, s.control(unix.EPOLL_CTL_ADD, s.timer)); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *sleeper) control(op, fd int) error {
	return unix.EpollCtl(s.setFD, op, fd, &unix.EpollEvent{Events: unix.EPOLLIN})
}

func (s *sleeper) close() {
	_ = s.set.Close()
	_ = unix.Close(s.timer)
}

// sleep returns after d or an interrupt. With listen, it also returns once the input is readable.
func (s *sleeper) sleep(d time.Duration, listen bool) {
	if d <= 0 {
		return
	}
	if listen != s.listening && s.input >= 0 {
		// The input must leave the set: inotify wakes even a member that asks for no events.
		op := unix.EPOLL_CTL_DEL
		if listen {
			op = unix.EPOLL_CTL_ADD
		}
		if s.control(op, s.input) == nil {
			s.listening = listen
		} else {
			d = min(d, restLength) // the kernel is short of memory, so the caller has to poll
		}
	}
	// Read calls this before it waits, and again when the set has woken it. It forgets any earlier wake-up.
	armed := false
	over := func(uintptr) bool {
		if armed {
			return true
		}
		armed = true
		armTimer(s.timer, int64(d))
		return s.listening && hasEvents(s.setFD)
	}
	if s.conn.Read(over) != nil {
		_ = s.set.SetReadDeadline(time.Time{})
	}
}

// interrupt ends the present sleep, or else the next. Any goroutine may call it.
func (s *sleeper) interrupt() { _ = s.set.SetReadDeadline(time.Unix(1, 0)) }
