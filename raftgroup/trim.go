package raftgroup

import (
	"slices"
	"time"
)

// A long log spares a returning replica a snapshot. Once the log has been quiet for a minute with every peer in reach,
// nobody lacks any of it, and it is only disk that a small database would never get back.
const (
	trimCheckInterval = 15 * time.Second
	trimAfterChecks   = 4
	// Up to this much growth between two checks counts as quiet.
	quietLogBytes = 256 << 10
)

// lull notices that the shared log has gone quiet.
type lull struct {
	logBytes int64
	checks   int
}

func (l *lull) check(h *Host) (long bool) {
	grown := h.log.Size() - l.logBytes
	l.logBytes += grown
	missing := slices.ContainsFunc(h.allGroups(), func(g *Group) bool {
		return slices.ContainsFunc(g.members.Load().peers, func(p *peer) bool { return !p.reachable() })
	})
	if l.checks++; grown < 0 || grown > quietLogBytes || missing {
		l.checks = 0
	}
	return l.checks >= trimAfterChecks
}
