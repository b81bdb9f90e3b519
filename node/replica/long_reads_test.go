package replica

import (
	"slices"
	"testing"
)

func TestLongReadsOfOneRangeRunTogetherButStarveNoOther(t *testing.T) {
	busy, other := new(Replica), new(Replica)
	q := readQueue{runners: 1, waiting: []*task{{replica: other}}}
	for range 2 * maxStreak {
		q.waiting = append(q.waiting, &task{replica: busy})
	}
	var order []*Replica
	for next, streak := q.next(busy, 0); next != nil; next, streak = q.next(next.replica, streak) {
		order = append(order, next.replica)
	}
	if at := slices.Index(order, other); at != maxStreak || len(order) != 2*maxStreak+1 || q.runners != 0 {
		t.Errorf("the other range's read was number %d of %d, and %d runners are left", at, len(order), q.runners)
	}
}
