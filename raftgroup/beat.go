package raftgroup

import (
	"time"

	"flotilla/api/raftpb"
)

// Failures are timed in ticks that this process has lived through. A node that was paused or starved of CPU
// misses ticks, and so does not blame its peers for the silence.
const (
	tickInterval = 125 * time.Millisecond
	// A peer or leader is given up after this many silent ticks. With an election, that is inside 1.5 s.
	silenceTicks = 7
	// While no group changes, ticks are taken this many at a time. Waking up is most of what an idle node does.
	idleStride = 2
)

func (h *Host) silentSince(tick int64) bool { return h.ticks.Load()-tick > silenceTicks }

// Uptime is a coarse clock that costs one atomic load. It stands still while the process does.
func (h *Host) Uptime() time.Duration { return time.Duration(h.ticks.Load()) * tickInterval }

// beat is the only timer of an idle host. Each tick sends every peer one message, for all groups.
func (h *Host) beat() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for stride, progress := int64(1), uint64(0); ; {
		select {
		case <-ticker.C:
		case <-h.ctx.Done():
			return
		}
		h.ticks.Add(stride)
		next, earlier := int64(1), progress
		if progress = h.tick(); progress == earlier {
			next = idleStride
		}
		if next != stride {
			stride = next
			ticker.Reset(time.Duration(stride) * tickInterval)
		}
	}
}

// beats holds what a tick has to say to each peer.
type beats map[*peer]*raftpb.Beat

func (b beats) to(p *peer) *raftpb.Beat {
	if b[p] == nil {
		b[p] = &raftpb.Beat{}
	}
	return b[p]
}

// tick returns a number that changes when any group makes progress.
func (h *Host) tick() (progress uint64) {
	h.offersLeft = offersPerTick
	out := beats{}
	for _, g := range h.allGroups() {
		g.tick(out)
		progress += g.Applied() + g.votes.term()
	}
	var clockOffsets []int64
	someDiskFull := h.DiskFull()
	for _, p := range h.allPeers() {
		someDiskFull = someDiskFull || p.diskFull.Load()
		if offset := p.clockOffset.Load(); offset != 0 {
			clockOffsets = append(clockOffsets, offset)
		}
		if l := p.link.Load(); l != nil && h.silentSince(l.heard.Load()) {
			l.cancel()
		} else if l != nil {
			out.to(p).ClockMicros = h.clock.wall().UnixMicro()
			out[p].DiskFull = h.DiskFull()
			l.sendBeat(out[p])
		}
	}
	h.clock.setPeers(clockOffsets)
	h.someDiskFull.Store(someDiskFull)
	if h.log.Size() > h.config.LogBytes {
		h.needReclaim.Notify()
	}
	return progress
}

func (g *Group) tick(out beats) {
	g.applied.expire(g.host.ticks.Load())
	if g.ownLogIsLong() {
		g.host.needReclaim.Notify()
	}
	if r := g.reign.Load(); r != nil {
		r.tick(out)
		return
	}
	known := g.leadership.Load()
	if known.peer == nil {
		return
	}
	if g.host.silentSince(g.heard.Load()) {
		g.forgetLeader(known.term)
		return
	}
	_, last := g.log.Bounds()
	beat := out.to(known.peer)
	fitToLead := g.CaughtUp() && !g.host.steppingAside.Load()
	beat.Acks = append(beat.Acks, &raftpb.Ack{Group: uint64(g.id), Term: known.term, LastIndex: last, CaughtUp: fitToLead})
}

func (h *Host) hearBeat(from *peer, beat *raftpb.Beat) {
	from.clockOffset.Store(h.clock.offsetOf(beat.ClockMicros))
	from.diskFull.Store(beat.DiskFull)
	for _, claim := range beat.Claims {
		if g := h.group(GroupID(claim.Group)); g != nil {
			g.hearLeader(from, claim.Term, claim.Commit)
		}
	}
	for _, ack := range beat.Acks {
		if g := h.group(GroupID(ack.Group)); g != nil {
			if r := g.reignOf(ack.Term); r != nil {
				r.hearAck(from, ack)
			}
		}
	}
}
