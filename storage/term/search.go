package term

import (
	"bytes"
	"slices"

	"github.com/cespare/xxhash/v2"

	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

// Each value of an IN is looked up in each segment. Beyond this many, reading the rows is about as fast.
const maxChoices = 1024

// Span is the terms in [Low, High). An empty High has no limit.
type Span struct {
	Low, High []byte
	// Single says that Low is the only term wanted, and then Hash is its Hash.
	Single bool
	Hash   uint64
}

// Hash is what the filters of terms are asked for.
func Hash(term []byte) uint64 { return xxhash.Sum64(term) }

// EndsAfter reports whether a term is below High.
func (s *Span) EndsAfter(term []byte) bool {
	return len(s.High) == 0 || bytes.Compare(term, s.High) < 0
}

// Search is some terms of an index, one of which each row that passes a read's filters has.
type Search struct {
	Index
	Spans []Span
}

// Wants reports whether a term is among those searched for.
func (s *Search) Wants(term []byte) bool {
	for i := range s.Spans {
		if span := &s.Spans[i]; bytes.Compare(span.Low, term) <= 0 && span.EndsAfter(term) {
			return true
		}
	}
	return false
}

// Searches returns the ways in which a table's indexes can find the rows that pass all filters. Those for single
// terms come first.
func (d *Deriver) Searches(table *schema.Table, filters []partition.Predicate) []Search {
	var singles, ranges []Search
	for i := range filters {
		filter := &filters[i]
		index := eval.IndexFor(table, filter)
		if index == nil || index.Folding != eval.FoldingOf(table, filter) {
			continue
		}
		switch x := NewIndex(table, index); filter.Operator {
		case partition.Equal, partition.In, partition.Contains, partition.ContainsKey:
			if len(filter.Values) <= maxChoices {
				singles = append(singles, d.singles(x, filter))
			}
		case partition.Less, partition.LessOrEqual, partition.Greater, partition.GreaterOrEqual:
			at := slices.IndexFunc(ranges, func(s Search) bool { return s.ID == x.ID })
			if at < 0 {
				at, ranges = len(ranges), append(ranges, Search{x, make([]Span, 1)})
			}
			ranges[at].Spans[0].narrow(d.of(&x, filter.Element, filter.Values[0]), filter.Operator)
		}
	}
	return append(singles, ranges...)
}

func (d *Deriver) singles(x Index, filter *partition.Predicate) Search {
	search := Search{x, make([]Span, len(filter.Values))}
	for i, value := range filter.Values {
		next := append(bytes.Clone(d.of(&x, filter.Element, value)), 0)
		term := next[:len(next)-1]
		search.Spans[i] = Span{term, next, true, Hash(term)}
	}
	return search
}

// narrow sets one end of the span. No term begins with another.
func (s *Span) narrow(term []byte, op partition.Operator) {
	cut := len(term) > orderedBytes
	term = bytes.Clone(term[:min(len(term), orderedBytes)])
	if op == partition.Greater && !cut || op == partition.LessOrEqual || op == partition.Less && cut {
		term = partition.Successor(term)
	}
	if op == partition.Less || op == partition.LessOrEqual {
		s.High = term
	} else {
		s.Low = term
	}
}
