package raftgroup

import (
	"slices"

	"github.com/hashicorp/raft"

	"flotilla/api/raftpb"
)

const (
	// An append's reply waits about half a second for a state machine that lags.
	backlogTicks = 4
	// A follower applies small entries this many at a time, as waking its state machine costs more than most of them.
	entriesPerApply, bytesPerApply = 8, 64 << 10
)

func (g *Group) request(kind raftpb.Kind, term uint64) *raftpb.Request {
	return &raftpb.Request{Kind: kind, Group: uint64(g.id), Term: term}
}

// answer serves a peer's request. It runs on the shared stream, so it never waits.
func (g *Group) answer(call incoming) {
	in := g.instance.Load()
	if in == nil {
		call.refuse()
		return
	}
	switch call.Kind {
	case raftpb.Kind_KIND_APPEND:
		in.answerAppend(call)
	case raftpb.Kind_KIND_PRE_VOTE, raftpb.Kind_KIND_VOTE:
		in.answerVote(call)
	case raftpb.Kind_KIND_CAMPAIGN:
		in.answerCampaign(call)
	case raftpb.Kind_KIND_CONFIRM:
		term := g.votes.term()
		call.reply(term, term == call.Term, 0)
	case raftpb.Kind_KIND_READ_INDEX:
		g.answerReadIndex(call)
	case raftpb.Kind_KIND_LAST_INDEX:
		r := g.reignOf(call.Term)
		_, last := g.log.Bounds()
		call.reply(call.Term, r != nil && r.ready.Load(), last)
	case raftpb.Kind_KIND_AWAIT_APPLIED:
		g.answerAwaitApplied(call)
	default:
		call.refuse()
	}
}

func (in *instance) answerAppend(call incoming) {
	g := in.group
	// Entries with no commands are always taken, as a new leader needs them committed before it serves reads.
	carriesCommands := func(entry *raftpb.Entry) bool { return len(entry.Data) > entryHeaderBytes }
	if g.declinesCommands() && slices.ContainsFunc(call.Entries, carriesCommands) {
		call.refuse()
		return
	}
	request := &raft.AppendEntriesRequest{
		RPCHeader:    call.link.peer.header,
		Term:         call.Term,
		PrevLogEntry: call.Index,
		PrevLogTerm:  call.LogTerm,
		Entries:      make([]*raft.Log, len(call.Entries)),
	}
	for i, entry := range call.Entries {
		request.Entries[i] = &raft.Log{Index: call.Index + 1 + uint64(i), Term: entry.Term, Type: raft.LogType(entry.Type), Data: entry.Data}
	}
	base, _ := g.log.Bounds()
	skipCompacted(request, base)

	in.followMu.Lock()
	defer in.followMu.Unlock()
	// The library would commit up to its own last entry, which may be a deposed leader's. Only what this request
	// verifies is known to match.
	verified := request.PrevLogEntry + uint64(len(request.Entries))
	if commit := min(in.learnCommit(call.Term, call.Commit), verified); !in.mayApplyLater(commit, call.Entries) {
		request.LeaderCommitIndex, in.unappliedBytes = commit, 0
	}
	in.deliver(request, func(response any) {
		result, ok := response.(*raft.AppendEntriesResponse)
		switch {
		case !ok:
			call.refuse()
		case result.Success:
			g.log.AfterSync(func() { g.acknowledge(call, result, request.LeaderCommitIndex) })
		default:
			call.reply(result.Term, false, result.LastLog)
		}
	})
}

// mayApplyLater tells whether the library need not hear of a commit index yet. Once a follower has caught up,
// whoever waits for its state machine goes through hearLeader, as each beat does too. The caller holds followMu.
func (in *instance) mayApplyLater(commit uint64, entries []*raftpb.Entry) bool {
	for _, entry := range entries {
		in.unappliedBytes += len(entry.Data)
	}
	known := in.raft.CommitIndex()
	return in.group.CaughtUp() && in.awaited <= known && commit < known+entriesPerApply && in.unappliedBytes < bytesPerApply
}

// acknowledge holds the reply back while the state machine is far behind. The library queues 128 appends for it,
// in memory, so a slow follower would otherwise hold up to 256 MiB for each group.
func (g *Group) acknowledge(call incoming, result *raft.AppendEntriesResponse, commit uint64) {
	if g.Applied()+maxLagEntries >= commit {
		call.reply(result.Term, true, result.LastLog)
		return
	}
	g.awaitApplied(commit-maxLagEntries, backlogTicks, func(bool) { call.reply(result.Term, true, result.LastLog) })
}

// skipCompacted drops the part of an append that is at or below base. Those entries are committed, so they match,
// but the library would look for them and reject the append.
func skipCompacted(request *raft.AppendEntriesRequest, base uint64) {
	if request.PrevLogEntry >= base {
		return
	}
	if skipped := base - request.PrevLogEntry; skipped <= uint64(len(request.Entries)) {
		request.PrevLogEntry, request.PrevLogTerm = base, request.Entries[skipped-1].Term
		request.Entries = request.Entries[skipped:]
	} else {
		request.PrevLogEntry, request.PrevLogTerm, request.Entries = 0, 0, nil
	}
}

// learnCommit notes a word from the leader of a term, and returns the highest commit index heard from it. That
// index can overtake the entries it covers, and then waits here for them. The caller holds followMu.
func (in *instance) learnCommit(term, commit uint64) uint64 {
	if term < in.commitTerm || term < in.group.votes.term() {
		return 0
	}
	if term > in.commitTerm {
		in.commitTerm, in.commit = term, 0
	}
	in.commit = max(in.commit, commit)
	in.group.heard.Store(in.group.host.ticks.Load())
	return in.commit
}

// hearLeader takes a peer's word that it leads a term, and troubles the library only if that is news. commit is zero
// or an entry of that same term, so an empty append can name it as the previous entry.
func (g *Group) hearLeader(from *peer, term, commit uint64) {
	in := g.instance.Load()
	if in == nil || term < g.votes.term() {
		return
	}
	in.followMu.Lock()
	defer in.followMu.Unlock()
	in.learnCommit(term, commit)
	in.awaited = max(in.awaited, commit)
	known := g.leadership.Load()
	if known.peer == from && known.term == term && commit <= in.raft.CommitIndex() {
		return
	}
	in.deliver(&raft.AppendEntriesRequest{
		RPCHeader: from.header, Term: term, PrevLogEntry: commit, PrevLogTerm: term, LeaderCommitIndex: commit,
	}, nil)
}
