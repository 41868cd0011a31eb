package fcrdns

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
)

const (
	asked = "9.113.0.203.in-addr.arpa."
	soa   = "arpa. 900 SOA ns.example. hostmaster.example. 1 2 3 4 60"
)

func question() *dns.Msg {
	query := new(dns.Msg).SetQuestion(asked, dns.TypePTR)
	query.Id = 7
	return query
}

// packet is a reply to query. SOA and NS records go in the authority section.
func packet(tb testing.TB, query *dns.Msg, change func(*dns.Msg), records ...string) []byte {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	for _, text := range records {
		record, err := dns.NewRR(text)
		if err != nil {
			tb.Error(err)
		} else if rrtype := record.Header().Rrtype; rrtype == dns.TypeSOA || rrtype == dns.TypeNS {
			reply.Ns = append(reply.Ns, record)
		} else {
			reply.Answer = append(reply.Answer, record)
		}
	}
	if change != nil {
		change(reply)
	}
	wire, err := reply.Pack()
	if err != nil {
		tb.Error(err)
	}
	return wire
}

func TestRead(t *testing.T) {
	noRecursion := func(m *dns.Msg) { m.RecursionAvailable = false }
	authoritative := func(m *dns.Msg) { m.RecursionAvailable, m.Authoritative = false, true }
	const noAnswer = -1
	for title, test := range map[string]struct {
		change  func(*dns.Msg)
		records []string
		names   []string
		ttl     time.Duration
	}{
		"owner in upper case":     {nil, []string{strings.ToUpper(asked) + " 90 PTR a."}, []string{"a"}, 90 * time.Second},
		"shortest TTL of a chain": {nil, []string{"b. 90 PTR a.", asked + " 7 CNAME b."}, []string{"a"}, 7 * time.Second},
		"TTL of a week":           {nil, []string{asked + " 604800 PTR a."}, []string{"a"}, maxTTL},
		"TTL with its top bit":    {nil, []string{asked + " 4294967295 PTR a."}, []string{"a"}, 0},
		"someone else's record":   {nil, []string{"other. 90 PTR a.", soa}, nil, time.Minute},
		"another class":           {nil, []string{asked + " 90 CH PTR a.", soa}, nil, time.Minute},
		"empty with SOA and NS":   {nil, []string{soa, "arpa. NS ns.example."}, nil, time.Minute},
		"empty with RA":           {nil, nil, nil, unstatedTTL},
		"empty with AA":           {authoritative, nil, nil, unstatedTTL},
		"empty with neither":      {noRecursion, nil, nil, noAnswer},
		"referral with RA":        {nil, []string{"arpa. NS ns.example."}, nil, noAnswer},
		"NOTIMP":                  {func(m *dns.Msg) { m.Rcode = dns.RcodeNotImplemented }, nil, nil, noAnswer},
		"REFUSED, no question":    {func(m *dns.Msg) { m.Rcode, m.Question = dns.RcodeRefused, nil }, nil, nil, noAnswer},
	} {
		got := answer{ttl: maxTTL}
		next, err := got.read(parseReply(packet(t, question(), test.change, test.records...), question()), asked, dns.TypePTR)
		if err != nil {
			got.ttl = noAnswer
		}
		if next != "" || !slices.Equal(got.names, test.names) || got.ttl != test.ttl {
			t.Errorf("%s: got %+v, next %q, error %v", title, got, next, err)
		}
	}
}

func TestPartOfAReplyIsNeverTakenForAll(t *testing.T) {
	whole := packet(t, question(), nil, asked+" PTR a.example.", asked+" PTR b.example.")
	for length := range len(whole) {
		if reply := parseReply(whole[:length], question()); reply != nil && !reply.Truncated {
			t.Errorf("the first %d bytes passed for a whole reply", length)
		}
	}
}

// Before each true reply, the server sends packets that are not the reply. It also notes the ports and ids it sees.
func TestOnlyTheReplyIsBelieved(t *testing.T) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	const rounds = 50
	var ports, ids []int
	listener := &dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		_, _ = w.Write([]byte("noise"))
		for _, change := range []func(*dns.Msg){
			func(m *dns.Msg) { m.Id++ },
			func(m *dns.Msg) { m.Response = false },
			func(m *dns.Msg) { m.Question = nil },
			func(m *dns.Msg) { m.Question[0].Name = "other." },
			func(m *dns.Msg) { m.Question[0].Qtype = dns.TypeA },
		} {
			_, _ = w.Write(packet(t, query, change, asked+" PTR wrong."))
		}
		_, _ = w.Write(packet(t, query, nil, fmt.Sprintf("%s PTR %d.%d.", asked, w.RemoteAddr().(*net.UDPAddr).Port, query.Id)))
	})}
	go func() { _ = listener.ActivateAndServe() }()
	defer func() { _ = listener.Shutdown() }()

	s := newServer(conn.LocalAddr().String(), patient, newPacer(maxPackets))
	for range rounds {
		got, err := s.resolve(t.Context(), asked, dns.TypePTR)
		var port, id int
		if _, scanErr := fmt.Sscanf(strings.Join(got.names, " "), "%d.%d", &port, &id); scanErr != nil {
			t.Fatalf("got %v, %v", got.names, err)
		}
		ports, ids = append(ports, port), append(ids, id)
	}
	for what, values := range map[string][]int{"ports": ports, "ids": ids} {
		steps := map[int]bool{}
		for i := 1; i < rounds; i++ {
			steps[values[i]-values[i-1]] = true
		}
		if len(steps) < rounds/2 {
			t.Errorf("the %s follow a pattern: %v", what, values)
		}
	}
}

// Whatever a server sends, names come out as printable text that can be asked for again.
func FuzzReply(f *testing.F) {
	f.Add(packet(f, question(), nil, asked+` PTR x\.Y\027\ z\\.example.`))
	f.Add(packet(f, question(), nil, asked+" CNAME b.", "b. CNAME c.", "c. PTR d.", soa))
	f.Fuzz(func(t *testing.T, wire []byte) {
		reply := parseReply(wire, question())
		if reply == nil || reply.Truncated {
			return
		}
		var got answer
		if _, err := got.read(reply, asked, dns.TypePTR); err != nil {
			return
		}
		for _, name := range got.names {
			if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' || (r >= 'A' && r <= 'Z') }) {
				t.Errorf("name %q", name)
			}
			if _, err := new(dns.Msg).SetQuestion(name+".", dns.TypeA).Pack(); err != nil {
				t.Errorf("name %q: %v", name, err)
			}
		}
	})
}
