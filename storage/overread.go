package storage

import "time"

// Rows cost more to read in a buffer than in a run: they lie all over memory, and have no vector index. So a buffer
// is flushed early once reads have spent on it, beyond what a run would have cost them, about what a flush and its
// later merges cost.
const (
	extraPerWalkedRow   = 100 * time.Nanosecond
	extraPerSearchedRow = time.Microsecond
	flushCost           = 10 * time.Millisecond
	flushCostPerWrite   = 3 * time.Microsecond
	// Reading so few rows costs less than opening one more run would.
	fewBufferedRows = 32
)

// chargeRead notes that a read has passed some rows of a buffer.
func (r *Range) chargeRead(g *generation, rows int64, extraPerRow time.Duration) {
	if rows > fewBufferedRows {
		if g.readCost.Add(rows * int64(extraPerRow)); g.overread() {
			wake(r.store.flushDue)
		}
	}
}

func (g *generation) overread() bool {
	return time.Duration(g.readCost.Load()) >= flushCost+time.Duration(g.Published())*flushCostPerWrite
}
