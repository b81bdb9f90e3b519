package raftgroup

import (
	"errors"
	"math"
	"time"

	"flotilla/api/pause"
)

const (
	// A follower that is taking a snapshot may hold the log at up to this many times Config.LogBytes.
	maxPinnedLogFactor = 8
	// An own log is cut back to the lower count once it passes the higher. Its commands are few and small.
	ownLogHighEntries = 1024
	ownLogLowEntries  = 256
	reclaimRetryDelay = time.Second
)

// reclaim frees the log by bytes, oldest segment first. The library's rule, a count of entries for each group, would
// let one idle group pin the shared log for ever.
func (h *Host) reclaim() {
	ticker := time.NewTicker(trimCheckInterval)
	defer ticker.Stop()
	var quiet lull
	for {
		limit := h.config.LogBytes
		select {
		case <-h.needReclaim:
		case <-ticker.C:
			if quiet.check(h) {
				limit /= segmentsPerLog
			}
		case <-h.ctx.Done():
			return
		}
		if err := errors.Join(h.reclaimOwnLogs(), h.reclaimSharedLog(limit)); err != nil {
			h.logger.Error("cannot reclaim the Raft log", "error", err)
			pause.For(h.ctx, reclaimRetryDelay)
		}
	}
}

func (h *Host) reclaimSharedLog(limitBytes int64) (err error) {
	for h.log.Size() > limitBytes && h.ctx.Err() == nil {
		honourPins := h.log.Size() < maxPinnedLogFactor*h.config.LogBytes
		for id, index := range h.log.Oldest() {
			g := h.group(GroupID(id))
			if g == nil {
				continue
			}
			if honourPins && g.pin() < index {
				return err
			}
			err = errors.Join(err, g.compact(index))
		}
		h.crashPoint("log-reclaim")
		if freed, reclaimErr := h.log.Reclaim(); !freed || reclaimErr != nil {
			return errors.Join(err, reclaimErr)
		}
	}
	return err
}

func (g *Group) ownLogIsLong() bool {
	if g.ownLog == nil {
		return false
	}
	base, _ := g.ownLog.Bounds()
	return g.Applied() > base+ownLogHighEntries
}

func (h *Host) reclaimOwnLogs() (err error) {
	for _, g := range h.allGroups() {
		if applied := g.Applied(); g.ownLogIsLong() {
			err = errors.Join(err, g.compact(applied-min(applied, ownLogLowEntries)))
		}
	}
	return err
}

// pin returns the index above which a follower that is catching up needs the log.
func (g *Group) pin() uint64 {
	lowest := uint64(math.MaxUint64)
	if r := g.reign.Load(); r != nil {
		for _, p := range g.members.Load().peers {
			if pin := r.follower(p.id).pin.Load(); pin > 0 && p.reachable() {
				lowest = min(lowest, pin)
			}
		}
	}
	return lowest
}

// compact gives up the log through index, or as much of that as is applied, flushing first if need be.
func (g *Group) compact(index uint64) error {
	g.lifeMu.Lock()
	defer g.lifeMu.Unlock()
	if g.stopped {
		return nil
	}
	if index = min(index, g.Applied()); g.machine.Durable().Index() < index {
		if err := g.machine.Flush(); err != nil {
			return err
		}
	}
	g.log.Compact(min(index, g.machine.Durable().Index()))
	return nil
}
