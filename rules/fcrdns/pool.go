package fcrdns

import (
	"slices"
	"time"
)

const (
	// maintainEvery is how often resolv.conf is read and due probes start. While no server works, all are due.
	maintainEvery     = time.Second
	probeFailedEvery  = 15 * time.Second
	probeWorkingEvery = 3 * time.Minute
)

// pool is the servers in order of preference. It is replaced, never changed.
type pool struct {
	servers []*server
	err     error // why there are none
}

func (p *pool) working() bool {
	return slices.ContainsFunc(p.servers, func(s *server) bool { return s.state.Load().working })
}

func (p *pool) find(address string) *server {
	for _, s := range p.servers {
		if s.address == address {
			return s
		}
	}
	return nil
}

// Status is the health of the servers.
type Status struct {
	Probed  bool // a server has passed its first probe, or all have failed it
	Working bool
	// Servers is never empty: if resolv.conf gives none, its one element names that file and says why.
	Servers []ServerStatus
}

// ServerStatus is the outcome of a server's last probe. Before the first, Working is false and Err is nil.
type ServerStatus struct {
	Address string
	Working bool
	Err     error
}

// Status never blocks.
func (r *Resolver) Status() Status {
	var status Status
	select {
	case <-r.probed:
		status.Probed = true
	default:
	}
	p := r.pool.Load()
	for _, s := range p.servers {
		state := s.state.Load()
		status.Working = status.Working || state.working
		status.Servers = append(status.Servers, ServerStatus{s.address, state.working, state.err})
	}
	if p.err != nil {
		status.Servers = []ServerStatus{{Address: r.config.ResolvConf, Err: p.err}}
	}
	return status
}

// Working reports whether any server passed its last probe.
func (r *Resolver) Working() bool { return r.pool.Load().working() }

// Maintain starts the probes that are due, follows resolv.conf and frees old results. It waits for no server. Unless it
// is called about once a second, that happens only as lookups come.
func (r *Resolver) Maintain() {
	if !r.maintaining.TryLock() {
		return
	}
	defer r.maintaining.Unlock()
	if time.Since(r.maintainedAt) < maintainEvery || r.ctx.Err() != nil {
		return
	}
	r.maintainedAt = time.Now()
	r.cache.expire()
	r.loadServers()
	p := r.pool.Load()
	noneWorks := !p.working()
	for _, s := range p.servers {
		state, every := s.state.Load(), probeFailedEvery
		if state.working {
			every = probeWorkingEvery
		}
		if noneWorks || time.Since(state.ended) >= every {
			r.probe(s, state)
		}
	}
	r.noteProbed()
}

// noteProbed lets lookups through once there is a server to ask, or no hope of one. A dead first server thus delays
// nothing.
func (r *Resolver) noteProbed() {
	p := r.pool.Load()
	if p.working() || !slices.ContainsFunc(p.servers, func(s *server) bool { return s.state.Load().ended.IsZero() }) {
		r.setProbed()
	}
}

// loadServers brings the pool up to date. A server that stays keeps its health and its cached results.
func (r *Resolver) loadServers() {
	old, next := r.pool.Load(), &pool{}
	addresses := r.config.Servers
	if len(addresses) == 0 {
		addresses, next.err = readResolvConf(r.config.ResolvConf)
	}
	if next.err != nil && len(old.servers) > 0 {
		return // the file is being rewritten; if the old servers are gone too, their probes say so
	}
	for _, address := range addresses {
		if next.find(address) != nil {
			continue
		}
		s := old.find(address)
		if s == nil {
			s = newServer(address, r.config.Timeout, r.packets)
		}
		next.servers = append(next.servers, s)
	}
	r.pool.Store(next)
	for _, s := range old.servers {
		s.retired.Store(next.find(s.address) == nil)
	}
}
