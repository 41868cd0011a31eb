package source

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// A read that stopped at the first page that is not cached would pass for the end of the log, or for a truncation.
func TestAReadGoesOnPastTheCachedPages(t *testing.T) {
	const half = 4 << 20 // The kernel caches a file in pieces of up to 2 MiB.
	content := make([]byte, 2*half)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	log, err := os.Create(filepath.Join(t.TempDir(), "access.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if _, err := log.Write(content); err != nil || log.Sync() != nil {
		t.Fatal("cannot write the log:", err)
	}
	buf := make([]byte, readSize)
	for _, offset := range []int{0, half - 100, half, 2*half - 100, 2 * half, 2*half + 1} {
		if err := unix.Fadvise(int(log.Fd()), half, 0, unix.FADV_DONTNEED); err != nil {
			t.Fatal(err)
		}
		want := content[min(offset, len(content)):min(offset+readSize, len(content))]
		if n, err := pread(int(log.Fd()), buf, int64(offset)); err != nil || !bytes.Equal(buf[:n], want) {
			t.Errorf("at %d: got %d bytes and %v, want %d", offset, n, err, len(want))
		}
	}
}
