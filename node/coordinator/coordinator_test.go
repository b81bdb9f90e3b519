package coordinator

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/node/command"
	"flotilla/node/link"
	"flotilla/raftgroup"
)

const silence link.Status = 255

// scripted is a leader that answers with each status in turn, and then repeats the last.
type scripted struct {
	statuses []link.Status
	calls    []link.Call
}

func (s *scripted) Leader() raftgroup.NodeID      { return "self" }
func (*scripted) Reachable(raftgroup.NodeID) bool { return true }
func (*scripted) Now() time.Time                  { return time.Now() }

func (s *scripted) Serve(call link.Call, to link.Replier) {
	status := s.statuses[min(len(s.calls), len(s.statuses)-1)]
	s.calls = append(s.calls, call)
	var payload []byte
	switch status {
	case silence:
		return
	case link.Refused:
		payload = link.EncodeRefusal(cqlerr.New(cqlerr.Overloaded, "disk full"))
	case link.Expired:
		payload = link.EncodeNumber(42)
	}
	to.Reply(call.ID, status, payload)
}

// write sends a write with no timestamp, which needs a request id, to one scripted range for each token.
func write(ranges ...*scripted) error {
	layout := &peerpb.Layout{Members: []*peerpb.Member{{Id: "self"}}, Metadata: new(peerpb.Range)}
	config, replicas := Config{Self: "self", Network: ranges[0], Schema: schema.Empty}, map[raftgroup.GroupID]Replica{}
	w := &partition.Write{Consistency: partition.Quorum}
	for i, r := range ranges {
		layout.Ranges = append(layout.Ranges, &peerpb.Range{Id: uint64(i), End: int64(i), Replicas: []string{"self"}})
		replicas[raftgroup.GroupID(i)] = r
		w.Mutations = append(w.Mutations, partition.Mutation{
			Token: token.Token(i), Key: []byte{1}, Changes: []partition.Change{{Timestamp: partition.NoTimestamp}},
		})
	}
	c, done := New(config), make(chan error, 1)
	c.SetLayout(layout, replicas)
	ctx, stop := context.WithCancel(context.Background())
	defer time.Sleep(time.Second)
	defer stop()
	go c.Run(ctx)
	c.Write(w, func(_ partition.Outcome, err error) { done <- err })
	return <-done
}

func TestOnlyAWriteThatNobodyAcceptedMayBeResent(t *testing.T) {
	for name, test := range map[string]struct {
		ranges [][]link.Status
		want   cqlerr.Code
	}{
		"no leader":             {[][]link.Status{{link.Redirect}}, cqlerr.Unavailable},
		"busy":                  {[][]link.Status{{link.Busy}}, cqlerr.Overloaded},
		"refused":               {[][]link.Status{{link.Refused}}, cqlerr.Overloaded},
		"no answer":             {[][]link.Status{{silence}}, cqlerr.WriteTimeout},
		"unknown, no leader":    {[][]link.Status{{link.Unknown, link.Redirect}}, cqlerr.WriteTimeout},
		"unknown, busy":         {[][]link.Status{{link.Unknown, link.Busy}}, cqlerr.WriteTimeout},
		"unknown, refused":      {[][]link.Status{{link.Unknown, link.Refused}}, cqlerr.WriteTimeout},
		"unknown, stale":        {[][]link.Status{{link.Unknown, link.Stale}}, cqlerr.WriteTimeout},
		"unknown, expired":      {[][]link.Status{{link.Unknown, link.Expired, link.OK}}, cqlerr.WriteTimeout},
		"no part accepted":      {[][]link.Status{{link.Redirect}, {link.Redirect}}, cqlerr.Unavailable},
		"one part applied":      {[][]link.Status{{link.OK}, {link.Redirect}}, cqlerr.WriteTimeout},
		"one applied, one gone": {[][]link.Status{{link.OK}, {link.Stale}}, cqlerr.WriteTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			var ranges []*scripted
			for _, statuses := range test.ranges {
				ranges = append(ranges, &scripted{statuses: statuses})
			}
			if got, _ := errors.AsType[*cqlerr.Error](write(ranges...)); got == nil || got.Code != test.want {
				t.Errorf("%s: got %#v, want code %#x", name, got, test.want)
			}
		})
	}
}

func TestRetriesCarryOneRequestID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &scripted{statuses: []link.Status{link.Expired, link.Unknown, link.Redirect, link.OK}}
		if err := write(r); err != nil || len(r.calls) != 4 {
			t.Fatalf("%v after %d attempts", err, len(r.calls))
		}
		header := func(attempt int) command.Header {
			_, body := command.Open(r.calls[attempt].Payload)
			header, _ := command.CutHeader(body)
			return header
		}
		if first, second := header(0), header(1); first.Flags&command.Remembered == 0 || first.ID != second.ID || second.Deadline != 42+rememberMicros {
			t.Errorf("%+v was sent again as %+v", first, second)
		}
		if !bytes.Equal(r.calls[1].Payload, r.calls[3].Payload) {
			t.Error("a command whose outcome was unknown changed")
		}
	})
}
