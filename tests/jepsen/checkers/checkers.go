// Package checkers decides whether a correct database could have produced a history. It does no I/O.
package checkers

import (
	"fmt"
	"maps"
	"slices"

	"flotilla/tests/jepsen/history"
)

// Kind names a broken promise.
type Kind string

// The kinds of anomaly.
const (
	NotLinearizable Kind = "not linearizable"
	Lost            Kind = "lost write"
	Stale           Kind = "stale read"
	Duplicated      Kind = "duplicated write"
	Phantom         Kind = "phantom write" // one that was refused, or not yet sent
	Resurrected     Kind = "resurrected write"
	Reordered       Kind = "reordered writes"
	HalfBatch       Kind = "half batch"
	Drifted         Kind = "drifted view"
	WrongBalance    Kind = "wrong balance"
	UnexpectedError Kind = "unexpected error"
	TooFew          Kind = "too few successful operations"
	Undecided       Kind = "undecided"
	Crashed         Kind = "crash"
	NotRecovered    Kind = "no recovery"
	UnequalReplicas Kind = "replicas not verified"
)

// Anomaly is one broken promise.
type Anomaly struct {
	Kind   Kind
	Detail string
	// History holds the operations that show it, if any do.
	History []history.Op
}

func (a Anomaly) String() string {
	if len(a.History) == 0 {
		return fmt.Sprintf("%s: %s", a.Kind, a.Detail)
	}
	return fmt.Sprintf("%s in %s: %s", a.Kind, a.History[0].Workload, a.Detail)
}

// Found returns an anomaly.
func Found(kind Kind, format string, args ...any) *Anomaly {
	return &Anomaly{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

// Checker returns the first anomaly among one key's operations, which are in the order of their starts, or nil.
type Checker func(ops []history.Op) *Anomaly

// EachKey checks one workload's operations key by key.
func EachKey(ops []history.Op, check Checker) (anomalies []Anomaly) {
	byKey := history.ByKey(ops)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		anomaly := check(byKey[key])
		if i := slices.IndexFunc(byKey[key], func(op history.Op) bool { return op.Unexpected }); anomaly == nil && i >= 0 {
			anomaly = Found(UnexpectedError, "%v: %s", byKey[key][i], byKey[key][i].Error)
		}
		if anomaly != nil {
			anomaly.History = byKey[key]
			anomalies = append(anomalies, *anomaly)
		}
	}
	return anomalies
}

// Enough requires that a third of the reads succeeded while faults were being injected, and at least floor of them,
// and the same of the writes. A database that refuses everything breaks no other promise.
func Enough(workload string, ops []history.Op, floor int) *Anomaly {
	for _, kind := range []string{"reads", "writes"} {
		tried := filter(ops, func(op history.Op) bool { return op.Function.Reads() == (kind == "reads") && !op.Final })
		if ok, needed := history.Count(tried)[history.OK], max(floor, (len(tried)+2)/3); ok < needed {
			return Found(TooFew, "%d of the %d %s of %s succeeded, and %d must", ok, len(tried), kind, workload, needed)
		}
	}
	return nil
}

func successful(ops []history.Op, matches func(history.Op) bool) []history.Op {
	return filter(ops, func(op history.Op) bool { return op.Outcome == history.OK && matches(op) })
}

func filter(ops []history.Op, matches func(history.Op) bool) []history.Op {
	return slices.DeleteFunc(slices.Clone(ops), func(op history.Op) bool { return !matches(op) })
}

func is(functions ...history.Function) func(history.Op) bool {
	return func(op history.Op) bool { return slices.Contains(functions, op.Function) }
}
