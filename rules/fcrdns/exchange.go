package fcrdns

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	minResend = 20 * time.Millisecond
	// tcpPackets is what this host sends for one question over TCP, from the handshake to the close.
	tcpPackets = 6
)

// errNotSent marks a fault of this host, such as having no descriptor left. It is not the server's silence.
var errNotSent = errors.New("cannot send")

var errTimeout = errors.New("no reply")

// exchange sends one question, for whose first packet the caller has waited its turn, and returns the reply. Without
// EDNS, which some forwarders mishandle, a reply over 512 bytes comes by TCP; a crawler's never is that long.
func (s *server) exchange(ctx context.Context, name string, qtype uint16, deadline time.Time) (*dns.Msg, error) {
	query := newQuery(name, qtype)
	query.RecursionDesired = !s.ofZone
	var company *escort
	if s.escortAsks != "" {
		sock, hangUp, err := s.dial(ctx)
		if err != nil {
			return nil, err
		}
		defer hangUp()
		company = &escort{sock: sock, known: s.escortAsks}
	}
	reply, err := s.overUDP(ctx, query, company, deadline)
	if err == nil {
		err = company.check(deadline)
	}
	if err == nil && reply.Truncated {
		return s.overTCP(ctx, query, deadline)
	}
	return reply, err
}

func newQuery(name string, qtype uint16) *dns.Msg {
	return &dns.Msg{
		// This generator is ChaCha8, seeded by the kernel: as hard to predict as crypto/rand, without the system call.
		MsgHdr:   dns.MsgHdr{Id: uint16(rand.Uint32()), RecursionDesired: true},
		Question: []dns.Question{{Name: name, Qtype: qtype, Qclass: dns.ClassINET}},
	}
}

// dial returns a UDP socket, which also closes when ctx ends.
func (s *server) dial(ctx context.Context) (sock net.Conn, hangUp func(), err error) {
	// A forger must guess the id and the source port, which the kernel picks at random for each new socket.
	if sock, err = net.Dial("udp", s.address); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errNotSent, err)
	}
	stop := context.AfterFunc(ctx, func() { sock.Close() })
	return sock, func() { stop(); sock.Close() }, nil
}

func (s *server) overUDP(ctx context.Context, query *dns.Msg, company *escort, deadline time.Time) (*dns.Msg, error) {
	question, err := query.Pack()
	if err != nil {
		return nil, err
	}
	sock, hangUp, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer hangUp()

	// The question is sent again while the wait lasts, so that a lost packet does not cost the whole timeout.
	start := time.Now()
	wait := min(minResend+2*time.Duration(s.roundTrip.Load()), s.timeout/4)
	wait += rand.N(wait/2 + 1) // those lost together should not come back together
	for ; ; wait *= 3 {
		if err := company.send(sock, question); err != nil {
			return nil, fmt.Errorf("%w: %w", errNotSent, err)
		}
		s.sent.Add(1)
		reply, err := receive(sock, max(min(wait, time.Until(deadline)), time.Millisecond), query)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if !time.Now().Before(deadline) {
				return nil, fmt.Errorf("%w in %v", errTimeout, s.timeout)
			}
			// The reply may still come while the next packet waits its turn.
			turn, _ := s.packets.reserve(s.packetsPerQuestion())
			reply, err = receive(sock, turn, query)
		}
		if err == nil {
			s.noteRoundTrip(time.Since(start))
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return reply, err
		}
	}
}

// receive waits for the reply to one of the queries, and passes over any other packet.
func receive(sock net.Conn, wait time.Duration, queries ...*dns.Msg) (*dns.Msg, error) {
	if err := sock.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return nil, err
	}
	buffer := make([]byte, dns.MinMsgSize)
	for {
		n, err := sock.Read(buffer)
		if err != nil {
			return nil, err
		}
		for _, query := range queries {
			if reply := parseReply(buffer[:n], query); reply != nil {
				return reply, nil
			}
		}
	}
}

// parseReply returns the reply to query that a packet holds, or nil. One that is cut short or cannot be read whole is
// marked as truncated, so that part of an answer is never taken for all of it.
func parseReply(packet []byte, query *dns.Msg) *dns.Msg {
	const answerCount = 6 // offset in the header
	reply := new(dns.Msg)
	err := reply.Unpack(packet)
	if !answers(reply, query) {
		return nil
	}
	if err != nil || len(reply.Answer) != int(binary.BigEndian.Uint16(packet[answerCount:])) {
		reply.Truncated = true
	}
	return reply
}

func (s *server) overTCP(ctx context.Context, query *dns.Msg, deadline time.Time) (*dns.Msg, error) {
	left := time.Until(deadline)
	if err := s.packets.wait(ctx, tcpPackets); err != nil {
		return nil, fmt.Errorf("%w: %w", errNotSent, err)
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	client := dns.Client{Net: "tcp", Timeout: s.timeout}
	conn, err := client.DialContext(ctx, s.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	s.sent.Add(1)
	reply, _, err := client.ExchangeWithConnContext(ctx, query, conn)
	if err != nil {
		return nil, err
	}
	if !answers(reply, query) || reply.Truncated {
		return nil, errors.New("the reply over TCP is cut short, or is for another question")
	}
	return reply, nil
}

func answers(reply, query *dns.Msg) bool {
	if !reply.Response || reply.Id != query.Id {
		return false
	}
	if len(reply.Question) == 0 {
		// Servers may leave the question out of a refusal. Nothing else is believed without it.
		return reply.Truncated || (reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError)
	}
	got, want := reply.Question[0], query.Question[0]
	return got.Qtype == want.Qtype && got.Qclass == want.Qclass && strings.EqualFold(got.Name, want.Name)
}

// noteRoundTrip keeps a moving average. An update lost to another goroutine's does no harm.
func (s *server) noteRoundTrip(took time.Duration) {
	if average := s.roundTrip.Load(); average != 0 {
		took = (7*time.Duration(average) + took) / 8
	}
	s.roundTrip.Store(int64(took))
}
