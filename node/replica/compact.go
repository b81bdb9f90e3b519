package replica

import (
	"context"
	"slices"
	"time"

	"flotilla/api/peerpb"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/node/command"
)

// A range whose time is this far behind is idle. Storage needs as long to notice the last tick, and to flush.
const tickAfter = 7 * time.Second

// Tick returns the command that moves a range's clock to the present, and does nothing else.
func Tick() []byte { return command.New(command.Tidy, new(peerpb.Tidy)) }

// tickIfDue lets an idle range's cells expire and its deletes be purged. Replicas must agree on when that happens,
// so they go by the time of the last command.
func (r *Replica) tickIfDue() {
	now := r.config.Host.Now().UnixMicro()
	if now-r.time.Load() > tickAfter.Microseconds() && r.rows.AwaitsClock(partition.Micros(now)) {
		r.Group().Propose(Tick(), func(any, error) {}) // the next Tend retries
	}
}

// Compact flushes, merges all the runs of the given tables (or of every table, given nil), and rewrites the file.
func (r *Replica) Compact(ctx context.Context, tables []schema.TableID) error {
	if err := r.rows.Flush(); err != nil {
		return err
	}
	for id := range r.rows.Estimates() {
		if tables == nil || slices.Contains(tables, id) {
			if err := r.rows.MergeAll(ctx, id); err != nil {
				return err
			}
		}
	}
	return r.rows.Rewrite(ctx)
}
