package source

import (
	"bytes"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// readSize is the size of the one read buffer, and so the most that one log gets before the next. It fits in
// the processor's cache.
const readSize = 256 << 10

var (
	errRewritten = errors.New("the file no longer holds what was read from it")
	errNotFile   = errors.New("not a regular file")
)

type fileID struct{ dev, ino uint64 }

func idOf(st *unix.Stat_t) fileID {
	return fileID{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev is narrower on some architectures.
}

func isRegular(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFREG }

// A file is one open generation of a log. It keeps no buffer: half a line stays on disk until it is whole.
type file struct {
	checkpoint
	fd   int
	id   fileID
	gzip *gzipReader // nil unless the file is compressed

	size       int64      // as last seen
	ctime      int64      // the inode's change time at the last poll
	grewAt     time.Time  // when it was last seen to grow
	backlogEnd int64      // lines that end before this offset are a backlog
	untrusted  string     // why its lines may be forged
	copyCheck  *copyCheck // nil once the file is known to be written by a server

	beforeLook func() // lets a test change files between any two looks at this one
}

// openFile never waits, even if the path has just become a pipe.
func openFile(path string) (*file, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil && !isRegular(&st) {
		err = errNotFile
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	// Otherwise each read after a write stores the inode again. Only root and the file's owner may ask for this.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK|unix.O_NOATIME)
	// The time is taken relative to now, to keep the monotonic clock.
	quiet := max(0, time.Since(time.Unix(st.Mtim.Unix())))
	return &file{
		checkpoint: checkpoint{ino: st.Ino}, fd: fd, id: idOf(&st),
		size: st.Size, backlogEnd: st.Size, ctime: st.Ctim.Nano(), grewAt: time.Now().Add(-quiet),
	}, nil
}

func (f *file) close() { _ = unix.Close(f.fd) }

// readAt gives the bytes of one system call. A short count means the end of the file.
func (f *file) readAt(p []byte, offset int64) (int, error) {
	if f.gzip != nil {
		return f.gzip.readAt(p, offset)
	}
	return pread(f.look(), p, offset)
}

// readFull is for bytes that the file is known to have had. If they are gone it fails with errRewritten.
func (f *file) readFull(p []byte, offset int64) error {
	n, err := f.readAt(p, offset)
	if err == nil && n < len(p) {
		return errRewritten
	}
	return err
}

// look returns the descriptor for one system call. By the next, the file may hold something else.
func (f *file) look() int {
	if f.beforeLook != nil {
		f.beforeLook()
	}
	return f.fd
}

func pread(fd int, p []byte, offset int64) (int, error) {
	if n, whole := readCached(fd, p, offset); whole {
		return n, nil
	}
	for {
		if n, err := unix.Pread(fd, p, offset); !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
	}
}

// sizeNow falls back on the last known size: the next read reports what is wrong.
func (f *file) sizeNow() int64 {
	var st unix.Stat_t
	if f.gzip != nil || unix.Fstat(f.look(), &st) != nil {
		return f.size
	}
	return st.Size
}

// head returns the file's first hashWindow bytes, or as many as can be read.
func (f *file) head() []byte {
	if f.gzip != nil {
		return f.gzip.head
	}
	b := make([]byte, hashWindow)
	n, _ := f.readAt(b, 0)
	return b[:n]
}

// contains reports whether the file has what was read up to m. An archive's tail is checked once reading gets there.
func (f *file) contains(m checkpoint) bool {
	if m.offset == 0 || m.headHash != 0 && !m.matchesHead(f.head()) {
		return false
	}
	if f.gzip != nil {
		return m.headHash != 0
	}
	matches, _ := f.matchesTail(m)
	return matches
}

// matchesTail fails if the file does not reach to m.
func (f *file) matchesTail(m checkpoint) (bool, error) {
	b := make([]byte, min(m.offset, hashWindow))
	err := f.readFull(b, m.offset-int64(len(b)))
	return err == nil && xxhash.Sum64(b) == m.tailHash, err
}

func (f *file) resume(m checkpoint) {
	m.ino, m.unfinished = f.id.ino, false
	f.checkpoint = m
}

// skipTo moves the checkpoint to the start of the line that holds offset, without handing anything over.
func (f *file) skipTo(offset int64, buf []byte) error {
	// Most files end at a line's end, so a short look comes first.
	for _, reach := range [...]int64{hashWindow, MaxLine + 1 + hashWindow} {
		from := max(0, offset-reach)
		n := int(offset - from)
		if err := f.readFull(buf[:n], from); err != nil {
			return err
		}
		end := bytes.LastIndexByte(buf[:n], '\n') + 1
		tooLong := n-end > MaxLine
		if tooLong {
			end = n
		}
		if end >= hashWindow || from == 0 || reach > hashWindow {
			inLine := tooLong && buf[n-1] != 0 // after a hole, a new line starts
			f.checkpoint = checkpoint{ino: f.ino, offset: from + int64(end), skipping: inLine}
			f.tailHash = xxhash.Sum64(buf[max(0, end-hashWindow):end])
			f.hashHead(f.head())
			break
		}
	}
	return nil
}
