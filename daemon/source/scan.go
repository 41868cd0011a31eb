package source

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// scanWaitPerName is the wait between routine scans for each name that they look at.
	scanWaitPerName = 3 * time.Millisecond
	// maxOrphans bounds the checkpoints kept of logs that are no longer followed.
	maxOrphans = 1024
)

// scan follows what the patterns newly match.
func (f *Follower) scan() { f.scanFromEnd(nil) }

// scanFromEnd is scan, but passes over what the formerly excluded logs hold now.
func (f *Follower) scanFromEnd(formerly exclusions) {
	// A container can be renamed.
	f.rematch(slices.DeleteFunc(slices.Clone(f.logs), func(l *log) bool { return l.pattern.docker == nil }))
	f.scanDue = false
	var problems []Status
	total := 0
	for _, p := range f.patterns {
		paths, cost, err := p.expand(f.watcher.watchNames)
		total += cost
		if p.literal && !p.spec.Discovered {
			paths = []string{p.glob}
		}
		for _, path := range paths {
			if f.byPath[path] != nil || !p.literal && f.isRotated(path, paths) || f.exclusions.covers(path) {
				continue
			}
			if len(f.logs) == MaxFiles {
				err = errTooMany(p.spec)
				break
			}
			f.beat(time.Now())
			// The file may have appeared just after an earlier pattern looked.
			first := cmp.Or(f.patternFor(path), p)
			f.check(f.add(path, first, !p.known || formerly.covers(path)), new(unix.Stat_t))
		}
		isFollowed := func(l *log) bool { return l.pattern == p }
		if len(paths) == 0 && !p.spec.Discovered && !slices.ContainsFunc(f.logs, isFollowed) {
			err = cmp.Or(err, p.errNoMatch())
		}
		if err != nil {
			problems = append(problems, Status{Name: p.glob, Spec: p.spec, Err: err})
		}
	}
	for _, l := range f.logs {
		f.watcher.watchLogs(filepath.Dir(l.name))
		if target := l.linkTarget(); target != "" {
			f.watcher.watchLogs(filepath.Dir(target))
		}
	}
	f.watcher.prune()
	shortest := f.timing.poll
	if len(problems) == 0 && f.watcher.allReliable() {
		shortest = f.timing.watchedPoll // It then finds only a log whose folder is new or has been replaced.
	}
	f.nextScan = time.Now().Add(max(shortest, min(time.Duration(total)*scanWaitPerName, f.timing.maxScan)))
	f.setProblems(problems)
}

// isRotated reports whether a match is an earlier generation of another log, which reads it if need be.
func (f *Follower) isRotated(path string, matches []string) bool {
	live, rotated := liveName(path)
	if !rotated {
		return false
	}
	_, matched := slices.BinarySearch(matches, live)
	return matched || f.byPath[live] != nil
}

// add makes a log for a path. fromEnd passes over what the path holds now, even if it cannot be opened yet.
func (f *Follower) add(path string, p *pattern, fromEnd bool) *log {
	l := &log{key: fileKey + path, pattern: p, isNew: true}
	l.name = l.key[len(fileKey):]
	f.setSourceName(l, p)
	var st unix.Stat_t
	if fromEnd && unix.Stat(path, &st) == nil {
		l.skip = &checkpoint{ino: st.Ino, offset: st.Size}
	}
	f.mu.Lock()
	f.logs = append(f.logs, l)
	f.mu.Unlock()
	f.byPath[l.name] = l
	f.addRoutes(l)
	return l
}

// drop stops following logs for good.
func (f *Follower) drop(logs []*log) {
	if len(logs) == 0 {
		return
	}
	for _, l := range logs {
		f.closeLog(l)
		f.keepOrphans(l.closed)
		f.removeRoutes(l)
		delete(f.byPath, l.name)
		l.gone = true
		if !l.isNew || l.skip != nil {
			f.config.Forget(l.key)
		}
	}
	f.mu.Lock()
	f.logs = slices.DeleteFunc(f.logs, func(l *log) bool { return l.gone })
	f.mu.Unlock()
	// Another name of one of their files takes over.
	for _, l := range f.logs {
		if l.alias {
			f.check(l, new(unix.Stat_t))
		}
	}
	f.scanDue = true
}

// keepOrphans keeps checkpoints, in case their files turn up under another name.
func (f *Follower) keepOrphans(checkpoints []checkpoint) {
	for _, m := range checkpoints {
		if m.offset > 0 {
			f.orphans = append(f.orphans, m)
		}
	}
	f.orphans = f.orphans[max(0, len(f.orphans)-maxOrphans):]
}

func (f *Follower) closeLog(l *log) {
	l.closeStream()
	for len(l.files) > 0 {
		f.closeFile(l, l.files[0])
	}
}

func (l *log) closeStream() {
	if l.stream != nil {
		l.stream.Close()
		l.stream = nil
	}
}
