// Package dnstest is a real DNS server for tests, demos and benchmarks. It acts as a recursive resolver that knows
// only what it is told, and it can fail in the ways that real ones do.
package dnstest

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
)

// Server answers on one port, over UDP and TCP. Its methods are safe for concurrent use.
type Server struct {
	udp     *net.UDPConn
	tcp     *dns.Server
	stopped chan struct{}

	mu      sync.Mutex
	records map[string][]dns.RR // by owner, in lower case
	ttl     uint32
	mode    Mode
	modes   map[string]Mode
	delay   time.Duration
	lose    int
	queries map[uint16]int    // by type
	asked   map[string]int    // by name
	lastID  map[uint16]uint16 // by source port: tells a question sent again from a new one

	spellFrom   string
	spellLength time.Duration
	spellEnds   time.Time
}

// Start serves on a free loopback port until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s, err := Serve("127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Serve serves on addr until Close. The server knows Google's three example addresses from the start.
func Serve(addr string) (*Server, error) {
	udp, tcp, err := listen(addr)
	if err != nil {
		return nil, fmt.Errorf("start a DNS server: %w", err)
	}
	s := &Server{
		udp: udp, stopped: make(chan struct{}), ttl: 300,
		records: map[string][]dns.RR{}, modes: map[string]Mode{}, lastID: map[uint16]uint16{},
		queries: map[uint16]int{}, asked: map[string]int{},
	}
	s.Host(netip.MustParseAddr("66.249.66.1"), "crawl-66-249-66-1.googlebot.com")
	s.Host(netip.MustParseAddr("35.247.243.240"), "geo-crawl-35-247-243-240.geo.googlebot.com")
	s.Host(netip.MustParseAddr("66.249.90.77"), "rate-limited-proxy-66-249-90-77.google.com")

	started, failed := make(chan struct{}), make(chan error, 1)
	s.tcp = &dns.Server{Listener: tcp, Handler: dns.HandlerFunc(s.serveTCP), NotifyStartedFunc: func() { close(started) }}
	go func() { failed <- s.tcp.ActivateAndServe() }()
	select {
	case <-started:
	case err := <-failed:
		udp.Close()
		return nil, fmt.Errorf("start a DNS server: %w", err)
	}
	go s.serveUDP()
	return s, nil
}

// listen tries several times, since a port that is free for TCP may be taken for UDP.
func listen(addr string) (udp *net.UDPConn, tcp net.Listener, err error) {
	for range 20 {
		if tcp, err = net.Listen("tcp", addr); err != nil {
			break
		}
		if udp, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(tcp.Addr().(*net.TCPAddr).AddrPort())); err == nil {
			return udp, tcp, udp.SetReadBuffer(4 << 20)
		}
		tcp.Close()
	}
	return nil, nil, err
}

// Addr returns host:port.
func (s *Server) Addr() string { return s.udp.LocalAddr().String() }

// Close stops the server. It may be called again.
func (s *Server) Close() {
	s.udp.Close()
	<-s.stopped
	_ = s.tcp.Shutdown() // fails only when it has stopped already
}

// SetReadBuffer sets the size of the UDP receive buffer. With a small one, the kernel drops part of a burst.
func (s *Server) SetReadBuffer(bytes int) error { return s.udp.SetReadBuffer(bytes) }

// Queries returns how many questions of the given types have come, or of all. One that is sent again by UDP counts once.
func (s *Server) Queries(types ...uint16) (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for qtype, count := range s.queries {
		if len(types) == 0 || slices.Contains(types, qtype) {
			total += count
		}
	}
	return total
}

// QueriesFor counts only the UDP questions for the PTR names of addr. A resolver's probes, which come at any time, stay out.
func (s *Server) QueriesFor(addr netip.Addr) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[Reverse(addr)]
}

// serveUDP answers in its own loop: a goroutine for each packet would cost more than the client under test.
func (s *Server) serveUDP() {
	defer close(s.stopped)
	buffer := make([]byte, dns.DefaultMsgSize)
	for {
		n, client, err := s.udp.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		query := new(dns.Msg)
		if query.Unpack(buffer[:n]) != nil || len(query.Question) != 1 || !s.admit(client.Port(), query) {
			continue
		}
		reply, delay := s.reply(query)
		if reply == nil {
			continue
		}
		reply.Truncate(dns.MinMsgSize)
		packet, err := reply.Pack()
		if err != nil {
			continue
		}
		if delay == 0 {
			s.send(packet, client)
		} else {
			time.AfterFunc(delay, func() { s.send(packet, client) })
		}
	}
}

func (s *Server) send(packet []byte, client netip.AddrPort) {
	_, _ = s.udp.WriteToUDPAddrPort(packet, client) // to the client, a failure is a lost packet
}

// admit counts a UDP question, and reports whether it escapes Lose.
func (s *Server) admit(port uint16, query *dns.Msg) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last, ok := s.lastID[port]; !ok || last != query.Id {
		s.lastID[port] = query.Id
		s.queries[query.Question[0].Qtype]++
		s.asked[query.Question[0].Name]++
	}
	if s.lose > 0 {
		s.lose--
		return false
	}
	return true
}

func (s *Server) serveTCP(w dns.ResponseWriter, query *dns.Msg) {
	s.set(func() { s.queries[query.Question[0].Qtype]++ })
	if reply, delay := s.reply(query); reply != nil {
		time.Sleep(delay)
		reply.Compress = true
		_ = w.WriteMsg(reply) // the client has left
	}
}
