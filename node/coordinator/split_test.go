package coordinator

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/node/command"
	"flotilla/node/link"
	"flotilla/raftgroup"
)

// half is a range that holds one row for each of its tokens, and notes the writes that it takes.
type half struct {
	scripted
	span      token.Span
	lastChild *peerpb.ChildRange
	headers   []command.Header
	written   []token.Token
}

func (h *half) Serve(call link.Call, to link.Replier) {
	moved, _ := h.lastChild.MarshalVT()
	if call.Op == link.Propose {
		_, body := command.Open(call.Payload)
		header, encoded := command.CutHeader(body)
		var tokens []token.Token
		for m := new(partition.Mutation); len(encoded) > 0; tokens = append(tokens, m.Token) {
			if encoded, _ = partition.DecodeMutation(encoded, m); !h.span.Contains(m.Token) && header.Flags&command.Logged == 0 {
				to.Reply(call.ID, link.Moved, moved)
				return
			}
		}
		h.headers, h.written = append(h.headers, header), append(h.written, tokens...)
		to.Reply(call.ID, link.OK, nil)
		return
	}
	var read partition.Read
	if _, _ = partition.DecodeRead(call.Payload, &read); h.span.Intersect(read.Span) != read.Span {
		to.Reply(call.ID, link.Moved, moved)
		return
	}
	var page partition.Page
	for t := read.Span.Start + 1; t <= read.Span.End && page.Next == nil; t++ {
		if page.AppendRow(types.EncodeBigint(int64(t))); page.Count == read.Limit {
			page.Next = &partition.Position{Key: []byte{1}}
		}
	}
	to.Reply(call.ID, link.OK, partition.AppendPage(nil, &page))
}

// afterSplit runs a test with a coordinator whose layout still shows (0, 10] as one range.
func afterSplit(t *testing.T, test func(c *Coordinator, child, parent *half)) {
	synctest.Test(t, func(*testing.T) {
		child := &half{span: token.Span{Start: 0, End: 4}}
		parent := &half{span: token.Span{Start: 4, End: 10}, lastChild: &peerpb.ChildRange{Id: 3, Start: 0, End: 4}}
		c, self := New(Config{Self: "self", Network: parent, Schema: schema.Empty}), []string{"self"}
		c.SetLayout(&peerpb.Layout{Metadata: &peerpb.Range{Id: 1, Replicas: self}, Ranges: []*peerpb.Range{{Id: 2, End: 10, Replicas: self}}},
			map[raftgroup.GroupID]Replica{2: parent, 3: child})
		ctx, stop := context.WithCancel(context.Background())
		go c.Run(ctx)
		test(c, child, parent)
		stop()
		time.Sleep(time.Second)
	})
}

func TestWritesFollowASplit(t *testing.T) {
	for name, test := range map[string]struct {
		kind                    partition.WriteKind
		tokens, toChild, toKept []token.Token
		flags                   command.Flags
	}{
		"single":   {partition.Simple, []token.Token{4}, []token.Token{4}, nil, 0},
		"unlogged": {partition.UnloggedBatch, []token.Token{5, 1, 9, 4}, []token.Token{1, 4}, []token.Token{5, 9}, command.Partial},
		"logged":   {partition.LoggedBatch, []token.Token{5, 1}, nil, []token.Token{5, 1}, command.Logged},
	} {
		afterSplit(t, func(c *Coordinator, child, parent *half) {
			write, done := &partition.Write{Kind: test.kind, Consistency: partition.Quorum}, make(chan error, 1)
			for _, at := range test.tokens {
				write.Mutations = append(write.Mutations, partition.Mutation{
					Token: at, Key: []byte{1}, Changes: []partition.Change{{Timestamp: partition.NoTimestamp}},
				})
			}
			c.Write(write, func(_ partition.Outcome, err error) { done <- err })
			if err := <-done; err != nil || !slices.Equal(child.written, test.toChild) || !slices.Equal(parent.written, test.toKept) {
				t.Errorf("%s: the child took %v and the parent %v: %v", name, child.written, parent.written, err)
			}
			for _, header := range append(child.headers, parent.headers...) {
				if header.Flags != test.flags|command.Remembered || header.ID[15] != 1 {
					t.Errorf("%s: a part was sent as %+v, not under the write's first id", name, header)
				}
			}
		})
	}
}

func TestAChildMayTakeTheUpperSide(t *testing.T) {
	afterSplit(t, func(c *Coordinator, _, _ *half) {
		for range 2 {
			c.LearnSplit(2, &peerpb.ChildRange{Id: 3, Start: 6, End: 10})
		}
		if lower, upper := c.routeOf(6), c.routeOf(7); lower.group != 2 || lower.span.End != 6 || upper.group != 3 || len(c.splits) != 1 {
			t.Errorf("the routes are %+v and %+v", lower, upper)
		}
	})
}

func TestScansFollowASplit(t *testing.T) {
	for limit, want := range map[int][]int64{0: {3, 4, 5, 6, 7}, 1: {3}, 2: {3, 4}, 3: {3, 4, 5}} {
		afterSplit(t, func(c *Coordinator, _, _ *half) {
			done := make(chan struct{})
			c.Read(&partition.Read{Consistency: partition.Quorum, Span: token.Span{Start: 2, End: 7}, Limit: limit}, func(page partition.Page, err error) {
				defer close(done)
				var got []int64
				for row := range page.All(1) {
					got = append(got, types.DecodeBigint(row[0]))
				}
				if err != nil || !slices.Equal(got, want) || (page.Next == nil) != (limit == 0) {
					t.Errorf("with a limit of %d: %v, then %v: %v", limit, got, page.Next, err)
				}
			})
			<-done
		})
	}
}
