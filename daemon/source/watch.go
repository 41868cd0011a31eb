package source

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// A watcher watches folders by their real paths, since inotify reports a folder under one name only. Names that come
// and go are reported at once, through fsnotify. Writes wait in a queue.
type watcher struct {
	// Both are nil if inotify is unavailable.
	names  *fsnotify.Watcher
	writes *writeQueue

	folders map[string]*watched
	log     *slog.Logger
	warned  bool
}

type watched struct {
	real    string
	ctime   int64
	hasLogs bool
	// reliable says that inotify reports every write here.
	reliable bool
	used     bool // since the last pruning
}

func (w *watcher) open() error {
	names, err := fsnotify.NewBufferedWatcher(256)
	if err != nil {
		return err
	}
	writes, err := newWriteQueue()
	if err != nil {
		return errors.Join(err, names.Close())
	}
	w.names, w.writes = names, writes
	return nil
}

func (w *watcher) close() {
	if w.names != nil {
		_ = w.names.Close()
		w.writes.close()
	}
}

// watchNames reports the files that come and go in a folder.
func (w *watcher) watchNames(dir string) { w.watch(dir, false) }

// watchLogs also reports writes, and returns the folder's real path.
func (w *watcher) watchLogs(dir string) string { return w.watch(dir, true) }

func (w *watcher) watch(dir string, hasLogs bool) string {
	folder := w.folders[dir]
	// A folder that has changed may be another one by the same name.
	if folder == nil || hasLogs && !folder.hasLogs || !folder.used && folder.ctime != changeTime(dir) {
		ctime := changeTime(dir)
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return dir
		}
		folder = &watched{real: resolved, ctime: ctime, hasLogs: hasLogs || folder != nil && folder.hasLogs}
		w.folders[dir] = folder
		err = w.add(folder)
		w.warn(err)
		folder.reliable = err == nil && w.names != nil && isLocal(resolved)
	}
	folder.used = true
	return folder.real
}

func (w *watcher) add(folder *watched) error {
	if w.names == nil {
		return nil
	}
	if err := w.names.Add(folder.real); err != nil {
		return err
	}
	if err := leaveOutWrites(w.names, folder.real); err != nil || !folder.hasLogs {
		return err
	}
	return w.writes.add(folder.real)
}

// isReliable reports whether inotify reports every write to the file at path.
func (w *watcher) isReliable(path string) bool {
	folder := w.folders[filepath.Dir(path)]
	return folder != nil && folder.reliable && !w.warned
}

// allReliable reports whether inotify reports every change in the watched folders.
func (w *watcher) allReliable() bool {
	for _, folder := range w.folders {
		if !folder.reliable {
			return false
		}
	}
	return !w.warned
}

// isLocal recognises the usual file systems that only this kernel writes to.
func isLocal(dir string) bool {
	var st unix.Statfs_t
	local := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC}
	return unix.Statfs(dir, &st) == nil && slices.Contains(local, uint32(st.Type))
}

// leaveOutWrites narrows one of fsnotify's watches. Its own option for that, withOps, is not exported as of 1.10, so
// this sets the mask on its descriptor.
func leaveOutWrites(w *fsnotify.Watcher, dir string) error {
	const mask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	backend := reflect.ValueOf(w).Elem().FieldByName("b").Elem().Elem()
	_, err := unix.InotifyAddWatch(int(backend.FieldByName("fd").Int()), dir, mask)
	return err
}

func (w *watcher) warn(err error) {
	if err != nil && !isAbsent(err) && !errors.Is(err, fs.ErrPermission) && !w.warned {
		w.warned = true
		w.log.Warn("inotify refused, so some logs are only polled; raise fs.inotify.max_user_watches and max_user_instances", "error", err)
	}
}

// prune drops the watches that nothing has asked for since the last time.
func (w *watcher) prune() {
	keep := map[string]bool{}
	for dir, folder := range w.folders {
		if folder.used {
			keep[folder.real], folder.used = true, false
		} else {
			delete(w.folders, dir)
		}
	}
	if w.names == nil {
		return
	}
	w.writes.keepOnly(keep)
	for _, dir := range w.names.WatchList() {
		if !keep[dir] {
			_ = w.names.Remove(dir) // fails only if the folder is gone
		}
	}
}
