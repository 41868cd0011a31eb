package source

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// pollSize is how many logs one poll looks at, which bounds the cost of idling however many there are.
const pollSize = 400

// poll checks the next n logs for changes that inotify did not report, and closes files and logs that have ended.
func (f *Follower) poll(n int, now time.Time) {
	var gone []*log
	for range min(n, len(f.logs)) {
		f.polled = (f.polled + 1) % len(f.logs)
		l := f.logs[f.polled]
		if now.Sub(l.trustCheckedAt) >= f.timing.trust {
			f.checkTrust(l, now)
		}
		if f.canSkipPoll(l, now) {
			continue
		}
		l.polledAt = now
		var st unix.Stat_t
		f.check(l, &st)
		if l.current != nil && idOf(&st) == l.current.id {
			f.pollFile(l, l.current, &st)
			if l.err != nil {
				f.setError(l, nil)
			}
		} else if l.current != nil {
			f.enqueue(l) // the path is out of reach, but the file is open
		}
		if l.current == nil || len(l.files) > 1 {
			f.pollRotated(l, now)
		}
		if f.isGone(l, now) {
			gone = append(gone, l)
		} else if f.mayHaveMissed(l, now) {
			f.queueSearch(l)
		}
	}
	f.drop(gone)
}

// canSkipPoll reports whether a log is in so plain a state that inotify can be left to report the next change.
func (f *Follower) canSkipPoll(l *log, now time.Time) bool {
	plain := l.current != nil && len(l.files) == 1 && l.err == nil && len(l.emptyRotated) == 0 && l.linkTarget() == ""
	return plain && now.Sub(l.polledAt) < f.timing.watchedPoll && f.watcher.isReliable(l.name)
}

// mayHaveMissed reports whether there may be lines in a rotated file that was never seen at the log's path.
func (f *Follower) mayHaveMissed(l *log, now time.Time) bool {
	for _, path := range l.emptyRotated {
		var st unix.Stat_t
		if unix.Stat(path, &st) == nil && st.Size > 0 {
			return true
		}
	}
	if now.Sub(time.Unix(0, l.searchedCtime)) > f.timing.rotated {
		l.emptyRotated = nil
	}
	return l.current == nil && !l.isNew && !l.alias && changeTime(filepath.Dir(l.name)) != l.searchedCtime
}

// pollOpenFiles queues the logs whose open files have changed.
func (f *Follower) pollOpenFiles(now time.Time) {
	var st unix.Stat_t
	for _, l := range f.logs {
		// For a log that is being written, a read costs no more than asking whether it has changed.
		if l.current != nil && now.Sub(l.current.grewAt) < 2*restLength {
			f.enqueue(l)
			continue
		}
		for _, file := range l.files {
			if unix.Fstat(file.fd, &st) == nil {
				f.pollFile(l, file, &st)
			}
		}
	}
}

func (f *Follower) pollFile(l *log, file *file, st *unix.Stat_t) {
	if changed := st.Ctim.Nano(); st.Size != file.size || changed != file.ctime {
		file.ctime = changed
		f.enqueue(l)
	}
}

// maxOpenRotated bounds the rotated files that stay open only because they might be written to.
const maxOpenRotated = 4

func (f *Follower) pollRotated(l *log, now time.Time) {
	for _, file := range slices.Clone(l.files) {
		var st unix.Stat_t
		if file == l.current || file.gzip != nil {
			continue
		}
		if unix.Fstat(file.fd, &st) != nil {
			f.enqueue(l)
			continue
		}
		f.pollFile(l, file, &st)
		if l.queued || l.stream == nil {
			continue
		}
		quiet := now.Sub(file.grewAt)
		if quiet > f.keepOpenFor(l) || quiet > f.timing.deleted && (st.Nlink == 0 || len(l.files) > maxOpenRotated+1) {
			f.closeFile(l, file)
			l.save()
		}
	}
}

// keepOpenFor is how long a log's rotated file stays open after its last line.
func (f *Follower) keepOpenFor(l *log) time.Duration {
	if l.current == nil || l.current.size == 0 {
		return f.timing.unreplaced // nothing shows that the server has moved on
	}
	return f.timing.rotated
}

// isGone reports whether a log that was found by a glob or by discovery has ended.
func (f *Follower) isGone(l *log, now time.Time) bool {
	if len(l.files) > 0 || l.missingSince.IsZero() || l.searchDue || l.pattern.literal && !l.pattern.spec.Discovered {
		return false
	}
	if _, err := os.Stat(filepath.Dir(l.name)); err != nil && l.stream == nil {
		return now.Sub(l.missingSince) > f.timing.rotated // its file system may not be mounted yet
	}
	return now.Sub(l.missingSince) > f.timing.deleted
}
