package source

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"

	"golang.org/x/sys/unix"
)

// A writeQueue collects in the kernel which files were written to, at no cost to this process until it asks.
// fsnotify cannot do that: it wakes up for every event.
type writeQueue struct {
	fd      int
	wanted  map[string]bool
	folders map[int]string // by watch descriptor; empty while paused
	paused  bool
	buf     []byte
	path    []byte
}

func newWriteQueue() (*writeQueue, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return &writeQueue{fd: fd, wanted: map[string]bool{}, folders: map[int]string{}, buf: make([]byte, 32<<10)}, nil
}

func (q *writeQueue) close() { _ = unix.Close(q.fd) }

func (q *writeQueue) add(dir string) error {
	q.wanted[dir] = true
	if q.paused {
		return nil
	}
	wd, err := unix.InotifyAddWatch(q.fd, dir, unix.IN_MODIFY)
	if err == nil {
		q.folders[wd] = dir
	}
	return err
}

func (q *writeQueue) keepOnly(keep map[string]bool) {
	maps.DeleteFunc(q.wanted, func(dir string, _ bool) bool { return !keep[dir] })
	q.removeUnwanted()
}

func (q *writeQueue) removeUnwanted() {
	for wd, dir := range q.folders {
		if q.paused || !q.wanted[dir] {
			_, _ = unix.InotifyRmWatch(q.fd, uint32(wd)) // fails only if the folder is gone
			delete(q.folders, wd)
		}
	}
}

// setPaused stops or resumes the collecting. A paused queue costs the writers nothing.
func (q *writeQueue) setPaused(paused bool) (err error) {
	if paused == q.paused {
		return nil
	}
	q.paused = paused
	q.removeUnwanted()
	for dir := range q.wanted {
		err = cmp.Or(err, q.add(dir))
	}
	return err
}

const (
	maxEventSize = unix.SizeofInotifyEvent + unix.NAME_MAX + 1
	// maxQueueReads ends a drain that the writers keep ahead of. It is enough for a full queue of the default length.
	maxQueueReads = 64
)

// drain calls written for each queued event, with a path that is valid during the call. It reports whether the kernel
// has dropped any.
func (q *writeQueue) drain(written func(path []byte)) (overflowed bool) {
	for range maxQueueReads {
		events := readEvents(q.fd, q.buf)
		emptied := len(q.buf)-len(events) >= maxEventSize
		for len(events) > 0 {
			wd, mask := int(int32(binary.NativeEndian.Uint32(events))), binary.NativeEndian.Uint32(events[4:])
			size := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			name, _, _ := bytes.Cut(events[unix.SizeofInotifyEvent:size], []byte{0})
			events = events[size:]
			switch {
			case mask&unix.IN_Q_OVERFLOW != 0:
				overflowed = true
			case mask&unix.IN_IGNORED != 0:
				delete(q.folders, wd)
			case q.folders[wd] != "":
				q.path = append(append(append(q.path[:0], q.folders[wd]...), '/'), name...)
				written(q.path)
			}
		}
		if emptied {
			break
		}
	}
	return overflowed
}
