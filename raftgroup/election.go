package raftgroup

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"flotilla/api/pause"
	"flotilla/api/raftpb"
)

const (
	// Voters campaign in turn, this far apart, so that votes seldom split.
	campaignStagger = 120 * time.Millisecond
	// A replica that has just had a part in an election leaves it between one and two of these to finish.
	electionGrace  = 150 * time.Millisecond
	preVoteTimeout = 250 * time.Millisecond
	// A voter whose disk hangs keeps its link and never answers. Its vote still counts after this long, but no longer
	// holds up the next election.
	ballotTimeout = 500 * time.Millisecond
	// A refused pre-vote is tried again after a quarter of the time spent so far, within these bounds.
	firstPreVoteDelay = 10 * time.Millisecond
	lastPreVoteDelay  = time.Second
)

// leadership is what a replica knows of its leader. It is replaced, never changed.
type leadership struct {
	id      NodeID // "" if there is none
	peer    *peer  // nil unless another node leads
	term    uint64
	changed chan struct{}
}

// Leader returns the leader as this replica knows it, or "". It is one atomic load.
func (g *Group) Leader() NodeID { return g.leadership.Load().id }

func (g *Group) setLeader(in *instance, id NodeID) {
	g.leaderMu.Lock()
	defer g.leaderMu.Unlock()
	if in.ctx.Err() != nil {
		id = ""
	}
	previous := g.leadership.Load()
	if id == previous.id {
		return
	}
	if r := g.reign.Swap(nil); r != nil {
		r.cancel()
	}
	next := &leadership{id: id, term: g.votes.term(), changed: make(chan struct{})}
	if id == g.host.config.ID {
		g.logger.Debug("leading", "term", next.term)
		r := newReign(in, next.term)
		g.reign.Store(r)
		in.workers.Go(r.run)
	} else if id != "" {
		next.peer = g.host.watch(id)
	}
	if id != "" {
		g.host.counts.leaderChanges.Add(1)
	}
	g.heard.Store(g.host.ticks.Load())
	g.leadership.Store(next)
	close(previous.changed)
	if g.onLeader != nil {
		g.onLeader(id)
	}
}

// forgetLeader makes the replica a follower of nobody in a term, unless it is already past it. To the library this
// is a heartbeat from a leader with no name.
func (g *Group) forgetLeader(term uint64) {
	if in := g.instance.Load(); in != nil {
		in.deliver(&raft.AppendEntriesRequest{RPCHeader: headerFrom(""), Term: term}, nil)
	}
}

// ballots tracks a replica's part in elections, so that it does not start one over another.
type ballots struct {
	inFlight atomic.Int32
	last     atomic.Pointer[time.Time]
}

func (b *ballots) open() { b.inFlight.Add(1) }

func (b *ballots) close() {
	b.touch()
	b.inFlight.Add(-1)
}

func (b *ballots) touch() { b.last.Store(new(time.Now())) }

func (b *ballots) busy() bool {
	last := b.last.Load()
	return b.inFlight.Load() > 0 || last != nil && time.Since(*last) < electionGrace
}

// keepLeader campaigns while there is no leader, and catches up once there is.
func (in *instance) keepLeader() {
	g := in.group
	for starting := true; in.ctx.Err() == nil; starting = false {
		switch known := g.leadership.Load(); {
		case known.id == "":
			in.seekLeader(known, starting)
		case known.peer != nil && !g.CaughtUp():
			in.catchUp(known)
		default:
			select {
			case <-known.changed:
			case <-in.ctx.Done():
			}
		}
	}
}

func (g *Group) mayCampaign() bool { return g.members.Load().selfVotes && !g.votes.rebuilding() }

func (in *instance) seekLeader(known *leadership, starting bool) {
	g := in.group
	var since time.Time // when it became possible to win
	for g.leadership.Load() == known && in.ctx.Err() == nil {
		reachability, m := g.host.reachability.next(), g.members.Load()
		var delay time.Duration
		switch {
		case !g.mayCampaign() || !m.quorumReachable():
			since = time.Time{}
			select {
			case <-reachability:
			case <-known.changed:
			case <-in.ctx.Done():
			}
			continue
		case since.IsZero():
			since, delay = time.Now(), campaignStagger*time.Duration(m.turn(*g.preferred.Load(), starting))
		case in.ballots.busy():
			delay = electionGrace/2 + rand.N(electionGrace)
		case in.preVote(m) && !in.ballots.busy() && g.leadership.Load() == known:
			in.campaign()
			delay = electionGrace
		default:
			delay = min(max(time.Since(since)/4, firstPreVoteDelay), lastPreVoteDelay)
		}
		pause.Until(in.ctx, delay, known.changed)
	}
}

// preVote tells whether a majority has no leader and would vote for this replica.
func (in *instance) preVote(m *members) bool {
	g := in.group
	ctx, cancel := context.WithTimeout(in.ctx, g.patience(preVoteTimeout))
	defer cancel()
	term := g.votes.term() + 1
	lastTerm, last := g.LogEnd()
	replies := make(chan *raftpb.Reply, len(m.voters))
	for _, p := range m.voters {
		request := g.request(raftpb.Kind_KIND_PRE_VOTE, term)
		request.Index, request.LogTerm = last, lastTerm
		g.probe(p, request, func(reply *raftpb.Reply) { replies <- reply })
	}
	granted := 1
	for waiting := len(m.voters); waiting > 0 && granted < m.quorum; waiting-- {
		select {
		case reply := <-replies:
			if reply.Ok {
				granted++
			} else if reply.Term > term {
				g.forgetLeader(reply.Term)
			}
		case <-ctx.Done():
			return false
		}
	}
	return granted >= m.quorum
}

func (in *instance) campaign() {
	g := in.group
	g.host.counts.campaigns.Add(1)
	if in.raft.State() == raft.Candidate {
		// Its election timer never fires, so only a later term gets the library out of an election that it lost.
		g.forgetLeader(g.votes.term() + 1)
	}
	in.ballots.open()
	in.deliver(&raft.TimeoutNowRequest{RPCHeader: headerFrom(g.host.config.ID)}, nil)
	// The library rejects a message of term zero, but only once it has stored its vote and asked for the others.
	in.deliver(&raft.AppendEntriesRequest{RPCHeader: headerFrom("")}, func(any) { in.ballots.close() })
}

// answerCampaign checks what the library does not: that the sender still leads, and that this replica may.
func (in *instance) answerCampaign(call incoming) {
	g := in.group
	term := g.votes.term()
	ok := term == call.Term && g.mayCampaign()
	if ok {
		in.campaign()
	}
	call.reply(term, ok, 0)
}

func (in *instance) answerVote(call incoming) {
	if in.group.votes.rebuilding() {
		call.refuse() // its log may lack entries that it acknowledged, so it could elect a leader that lacks them
		return
	}
	if call.Kind == raftpb.Kind_KIND_PRE_VOTE {
		in.answerPreVote(call)
		return
	}
	// The library refuses a candidate that its own configuration lacks. A voter that missed the candidate's promotion
	// would so keep a living majority from electing anyone. It skips that check if the header has no id.
	header := call.link.peer.header
	header.ID = nil
	// A candidate has won a pre-vote or was chosen by the leader, so loyalty to a leader has had its say.
	request := &raft.RequestVoteRequest{
		RPCHeader: header, Term: call.Term, LastLogIndex: call.Index, LastLogTerm: call.LogTerm, LeadershipTransfer: true,
	}
	in.ballots.open()
	in.deliver(request, func(response any) {
		in.ballots.close()
		if result, ok := response.(*raft.RequestVoteResponse); ok {
			call.reply(result.Term, result.Granted, 0)
		} else {
			call.refuse()
		}
	})
}

// answerPreVote does without the library, whose check of the configuration cannot be skipped here. A replica that was
// removed does no harm for that: a majority has the entry that removed it, and it has no later one.
func (in *instance) answerPreVote(call incoming) {
	g := in.group
	term, leader := g.votes.term(), g.Leader()
	lastTerm, last := g.LogEnd()
	granted := (leader == "" || leader == call.link.peer.id) && call.Term >= term &&
		cmp.Or(cmp.Compare(call.LogTerm, lastTerm), cmp.Compare(call.Index, last)) >= 0
	if granted {
		in.ballots.touch()
	}
	call.reply(max(term, call.Term), granted, 0)
}
