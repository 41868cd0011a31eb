package source

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These system calls never wait, so Go's scheduler is not told of them. Telling it wakes its monitor thread, which
// costs more than all the reading in a round of a steady log.

// armTimer cannot fail for a timerfd and a positive time.
func armTimer(timer int, nanoseconds int64) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(nanoseconds)}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
}

func hasEvents(epoll int) bool {
	var event unix.EpollEvent
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&event)), 1, 0, 0, 0)
	return errno == 0 && n > 0
}

// readEvents takes a descriptor that does not block, and returns nothing if it is empty.
func readEvents(fd int, buf []byte) []byte {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
	if errno != 0 {
		return nil
	}
	return buf[:n]
}

// readCached is pread for bytes that are all in the page cache. It reports false if any would need the disk, or if the
// file system cannot tell, as NFS cannot.
func readCached(fd int, p []byte, offset int64) (count int, whole bool) {
	into := unix.Iovec{Base: unsafe.SliceData(p)}
	into.SetLen(len(p))
	n, _, errno := unix.RawSyscall6(unix.SYS_PREADV2, uintptr(fd), uintptr(unsafe.Pointer(&into)), 1, uintptr(offset), uintptr(offset>>32), unix.RWF_NOWAIT)
	if errno != 0 || int(n) == len(p) {
		return int(n), errno == 0
	}
	// A short count may mean the end of the cached pages, and not of the file.
	size, _, errno := unix.RawSyscall(unix.SYS_LSEEK, uintptr(fd), 0, unix.SEEK_END)
	return int(n), errno == 0 && int64(size) == offset+int64(n)
}
