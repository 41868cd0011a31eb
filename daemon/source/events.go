package source

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// addRoutes directs to a log the events for its path and, if that is a link, for its target.
func (f *Follower) addRoutes(l *log) {
	f.removeRoutes(l)
	l.routes = [2]string{filepath.Join(f.watcher.watchLogs(filepath.Dir(l.name)), filepath.Base(l.name))}
	if _, err := os.Readlink(l.name); err == nil {
		if target, err := filepath.EvalSymlinks(l.name); err == nil {
			l.routes[1] = target
			f.watcher.watchLogs(filepath.Dir(target))
		}
	}
	for _, name := range l.routes {
		if name != "" && (f.byEvent[name] == nil || l.current != nil) {
			f.byEvent[name] = l
		}
	}
}

func (l *log) linkTarget() string { return l.routes[1] }

func (f *Follower) removeRoutes(l *log) {
	for _, name := range l.routes {
		if f.byEvent[name] == l {
			delete(f.byEvent, name)
		}
	}
}

// takeWrites queues the logs that were written to, and counts the round towards a rest.
func (f *Follower) takeWrites(now time.Time) {
	writes := f.watcher.writes
	if writes == nil {
		return
	}
	wasPaused := writes.paused
	f.watcher.warn(writes.setPaused(f.pace.beginRound(now, len(f.logs), wasPaused)))
	if wasPaused || writes.paused {
		f.pollOpenFiles(now)
		f.pace.logs.noteRead(now)
		return
	}
	others := map[string]bool{} // each costs a stat, so it is handled once
	found := false
	overflowed := writes.drain(func(path []byte) {
		found = true
		if l := f.byEvent[string(path)]; l != nil && len(l.files) > 0 {
			f.enqueue(l)
		} else if !others[string(path)] {
			others[string(path)] = true
			f.handle(fsnotify.Event{Name: string(path), Op: fsnotify.Write})
		}
	})
	if overflowed {
		f.catchUp()
	}
	switch {
	case !found:
	case len(f.queue) > 0:
		f.pace.logs.noteRead(now)
	default:
		f.pace.neighbours.noteRead(now)
	}
}

// catchUp finds what lost events would have reported.
func (f *Follower) catchUp() {
	for _, l := range f.logs {
		l.polledAt = time.Time{}
	}
	f.poll(len(f.logs), time.Now())
	f.scanDue = true
}

func (f *Follower) handle(event fsnotify.Event) {
	l := f.byEvent[event.Name]
	var st unix.Stat_t
	if l != nil && event.Op != fsnotify.Write {
		f.check(l, &st)
		if event.Has(fsnotify.Chmod) {
			f.checkTrust(l, time.Now())
		}
		f.enqueue(l)
		return
	}
	if event.Has(fsnotify.Remove | fsnotify.Rename) {
		return
	}
	// A renamed file, or another name of one that is followed.
	err := unix.Stat(event.Name, &st)
	if owner := f.byFile[idOf(&st)]; err == nil && owner != nil {
		f.enqueue(owner)
		return
	}
	if live, rotated := liveName(event.Name); rotated && f.byEvent[live] != nil {
		if event.Has(fsnotify.Create) || !isArchive(event.Name) {
			f.queueSearch(f.byEvent[live])
		}
		if !isArchive(event.Name) {
			// This may be copytruncate. What the server writes after the copy can be read only until the truncation.
			f.pace.noRestUntil = time.Now().Add(f.timing.copyTruncate)
		}
	} else if event.Op != fsnotify.Write && (err == nil && !isRegular(&st) || f.mayMatch(event.Name)) {
		f.scanDue = true
	}
}

// mayMatch goes by the last part of a path alone, since events name a folder by its real path.
func (f *Follower) mayMatch(path string) bool {
	return slices.ContainsFunc(f.patterns, func(p *pattern) bool {
		if p.docker != nil {
			return path == containerLog(filepath.Dir(path))
		}
		return p.matches(path) || p.matches(filepath.Join(filepath.Dir(p.glob), filepath.Base(path)))
	})
}
