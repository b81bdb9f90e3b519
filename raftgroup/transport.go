package raftgroup

import (
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"flotilla/api/pause"
	"flotilla/api/raftpb"
)

const (
	// An append that a replica cannot take is tried again here, as the library would back off for up to 10 s.
	firstRetryDelay = 5 * time.Millisecond
	lastRetryDelay  = 500 * time.Millisecond
)

var errNoAnswer = errors.New("the peer did not answer")

// transport is the library's view of the host's links. The library reuses its request structs, so none is kept.
type transport struct{ *instance }

func (t transport) Consumer() <-chan raft.RPC { return t.inbox }

func (t transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.group.host.config.ID) }

func (t transport) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

func (t transport) DecodePeer(address []byte) raft.ServerAddress { return raft.ServerAddress(address) }

// SetHeartbeatHandler ignores the handler, which would change term and state beside the library's main goroutine.
func (t transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline declines, as the library's pipeline can deadlock.
func (t transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// TimeoutNow belongs to the library's leadership transfer, which transfer.go replaces.
func (t transport) TimeoutNow(raft.ServerID, raft.ServerAddress, *raft.TimeoutNowRequest, *raft.TimeoutNowResponse) error {
	return errors.ErrUnsupported
}

func (t transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	t.ballots.open()
	closeBallot := sync.OnceFunc(t.ballots.close)
	defer closeBallot()
	defer time.AfterFunc(ballotTimeout, closeBallot).Stop()
	wire := t.group.request(raftpb.Kind_KIND_VOTE, request.Term)
	wire.Index, wire.LogTerm = request.LastLogIndex, request.LastLogTerm
	reply := t.group.host.watch(NodeID(id)).ask(t.ctx, wire)
	if reply.Term == 0 {
		return errNoAnswer
	}
	response.Term, response.Granted = reply.Term, reply.Ok
	return nil
}

func (t transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	// The request's entries and commit index were read before this check, so neither is a later leader's. A commit
	// index read after it could be, and would have the follower apply entries that were overwritten here.
	r := t.group.reignOf(request.Term)
	if r == nil {
		return ErrNotLeader
	}
	f := r.follower(NodeID(id))
	*response = raft.AppendEntriesResponse{Term: request.Term, NoRetryBackoff: true}
	if len(request.Entries) == 0 && f.holds(request.PrevLogEntry) {
		response.Success = true
		return nil
	}
	entries, ok := wireEntries(request)
	if !ok {
		return nil // a rejection that reports an empty log, on which the library turns to a snapshot
	}

	var reply *raftpb.Reply
	err := r.retry(f, func() bool {
		wire := t.group.request(raftpb.Kind_KIND_APPEND, request.Term)
		wire.Index, wire.LogTerm, wire.Entries = request.PrevLogEntry, request.PrevLogTerm, entries
		wire.Commit = request.LeaderCommitIndex
		reply = f.peer.ask(r.ctx, wire)
		return reply.Term != 0
	})
	if err != nil {
		return err
	}
	if reply.Ok {
		last := request.PrevLogEntry + uint64(len(entries))
		t.group.log.SyncThrough(last) // the library already counts the leader's own copy; see StoreLogs
		f.matched(last, t.raft.CommitIndex())
	}
	response.Term, response.Success, response.LastLog = reply.Term, reply.Ok, reply.Index
	return nil
}

// wireEntries first cuts the request down to maxBatchBytes, as the library bounds only the count. It fails if
// compaction has overtaken the request.
func wireEntries(request *raft.AppendEntriesRequest) ([]*raftpb.Entry, bool) {
	entries := make([]*raftpb.Entry, 0, len(request.Entries))
	bytes := 0
	for i, log := range request.Entries {
		if log.Type == logBase {
			return nil, false
		}
		if bytes += len(log.Data); bytes > maxBatchBytes && i > 0 {
			request.Entries = request.Entries[:i]
			break
		}
		entries = append(entries, &raftpb.Entry{Term: log.Term, Type: uint32(log.Type), Data: log.Data})
	}
	return entries, true
}

// retry repeats an attempt until it succeeds, the reign ends or the follower leaves the group.
func (r *reign) retry(f *follower, attempt func() bool) error {
	for delay := firstRetryDelay; !attempt(); delay = min(2*delay, lastRetryDelay) {
		if _, ok := r.group.members.Load().find(f.peer.id); !ok {
			return errNoAnswer
		}
		if !pause.Until(r.ctx, delay, r.group.host.reachability.next()) {
			return ErrNotLeader
		}
	}
	return nil
}
