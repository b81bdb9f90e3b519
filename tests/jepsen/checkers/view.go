package checkers

import (
	"slices"

	"flotilla/tests/jepsen/history"
)

// View checks that a view equals its table once writes have stopped. Until then it may lag, but shows only what
// was written. A row is three numbers: its id, its owner, and a value that no other write has.
//
//	Write id, owner, value
//	Delete first id, last id
//	Read           -> rows of the view
//	Read, final    -> the number of the view's rows, those rows, and then the table's
func View(ops []history.Op) *Anomaly {
	var last *history.Op
	for _, read := range successful(ops, is(history.Read, history.ReadAtOne)) {
		rows := read.Result
		if read.Final {
			last, rows = &read, rows[1:]
		}
		for row := range slices.Chunk(rows, ViewRowWidth) {
			wrote := func(op history.Op) bool {
				return op.Function == history.Write && slices.Equal(op.Args, row) && op.MayPrecede(read)
			}
			if !slices.ContainsFunc(ops, wrote) {
				return Found(Phantom, "the row %v in %v", row, read)
			}
		}
	}
	if last == nil {
		return nil
	}
	rows, end := last.Result[1:], last.Result[0]*ViewRowWidth
	if view, table := rows[:end], rows[end:]; !slices.Equal(view, table) {
		return Found(Drifted, "the view has %v, and its table %v", view, table)
	}
	return nil
}

// ViewRowWidth is how many numbers make a row.
const ViewRowWidth = 3
