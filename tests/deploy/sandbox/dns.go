package sandbox

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"flotilla/tests/harness"
)

// Answers are kept this long, "no such name" too, so that containers meet stale ones.
const dnsCacheTime = 3 * time.Second

// ServeDNS answers the containers' questions until the test ends. lookUp returns "" for an unknown name.
func ServeDNS(t testing.TB, lookUp func(name string) string) {
	conn, err := net.ListenPacket("udp", Gateway+":53")
	harness.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	type entry struct {
		ip    string
		until time.Time
	}
	go func() {
		cache, packet := map[string]entry{}, make([]byte, 1500)
		for size, from, err := conn.ReadFrom(packet); err == nil; size, from, err = conn.ReadFrom(packet) {
			var query dnsmessage.Message
			if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
				continue
			}
			name := strings.TrimSuffix(query.Questions[0].Name.String(), ".")
			if time.Now().After(cache[name].until) {
				cache[name] = entry{lookUp(name), time.Now().Add(dnsCacheTime)}
			}
			if reply, err := answer(query, cache[name].ip).Pack(); err == nil {
				_, _ = conn.WriteTo(reply, from) // the asker may be gone
			}
		}
	}()
}

func answer(query dnsmessage.Message, ip string) *dnsmessage.Message {
	reply := &dnsmessage.Message{
		ID: query.ID, Response: true, Authoritative: true,
		Questions: query.Questions,
	}
	if question := query.Questions[0]; ip == "" {
		reply.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: netip.MustParseAddr(ip).As4()},
		}}
	}
	return reply
}
