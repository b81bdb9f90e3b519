package plan

import (
	"bytes"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/types"
)

// Key names a partition.
type Key struct {
	Bytes []byte
	Token token.Token
}

// whereMemory backs what a bound WHERE clause returns, so that a reused one allocates nothing for a
// statement without IN. Its zero value is ready.
type whereMemory struct {
	// bytes holds the encoded keys, which stay valid until reset. The rest is reused by each call.
	bytes  []byte
	values [][]byte
	keys   []Key
	slices []partition.Slice
}

func (m *whereMemory) reset() {
	clear(m.values[:cap(m.values)])
	m.bytes = m.bytes[:0]
}

// since returns the bytes that were appended after start.
func (m *whereMemory) since(start int) []byte { return slices.Clip(m.bytes[start:]) }

// isFull counts all the statements of a batch. It leaves room for what encoding adds to maxCombinationBytes.
func (m *whereMemory) isFull() bool { return len(m.bytes) > 4*maxCombinationBytes }

func (m *whereMemory) combine(env *expr.Env, restrictions []*restriction) (combinations, error) {
	product, err := combine(m.values[:0], env, restrictions)
	m.values = product.values
	return product, err
}

// bindKeys returns the partitions of a statement that is not a scan, each once, in the order of their values.
func (w *where) bindKeys(env *expr.Env, m *whereMemory) ([]Key, error) {
	span, err := w.bindSpan(env)
	if err != nil {
		return nil, err
	}
	product, err := m.combine(env, w.key)
	if err != nil {
		return nil, err
	}
	m.keys = m.keys[:0]
	for i := range product.count {
		start := len(m.bytes)
		if m.bytes, err = partition.AppendKey(m.bytes, w.table, product.at(i)); err != nil {
			return nil, err
		}
		key := m.since(start)
		if t := token.Of(key); span.Contains(t) {
			m.keys = append(m.keys, Key{key, t})
		}
	}
	if m.isFull() {
		return nil, tooManyCombinations()
	}
	return m.keys, nil
}

// bindSpan returns the tokens that the clause allows.
func (w *where) bindSpan(env *expr.Env) (token.Span, error) {
	span := token.Ring
	if w.token == nil {
		return span, nil
	}
	lower, upper := w.token.lower, w.token.upper
	if w.token.kind == byEquality {
		lower = &rangeEnd{w.token.choices[0], true}
		upper = lower
	}
	var err error
	if lower != nil {
		if span.Start, err = bindToken(env, lower); err != nil {
			return span, err
		}
		if lower.inclusive && span.Start != token.Min {
			span.Start--
		}
	}
	if upper != nil {
		span.End, err = bindToken(env, upper)
		if span.End == token.Min && w.isScan() { // The ring closes here, and tools that walk it end their last span so.
			span.End = token.Max
		} else if span.End != token.Min && !upper.inclusive {
			span.End--
		}
	}
	return span, err
}

func bindToken(env *expr.Env, end *rangeEnd) (token.Token, error) {
	value, err := end.terms[0].Eval(env)
	if err == nil && len(value) == 0 {
		err = cqlerr.Invalidf("Invalid null or empty token: compare token() with a bigint")
	}
	return token.Token(types.DecodeBigint(value)), err
}

// bindPrefixes returns the values that = and IN give to the first clustering columns: whole rows, if namesRows.
// They are valid until m is next used.
func (w *where) bindPrefixes(env *expr.Env, m *whereMemory) (combinations, error) {
	return m.combine(env, w.prefix)
}

// bindSlices returns the rows that the clause allows, ascending and disjoint. None means no row: a clause
// that allows them all gives the zero Slice.
func (w *where) bindSlices(env *expr.Env, m *whereMemory) ([]partition.Slice, error) {
	prefixes, err := w.bindPrefixes(env, m)
	if err != nil {
		return nil, err
	}
	var within []partition.Slice
	if w.clusteringRange != nil {
		if within, err = w.clusteringRange.bindRange(env); err != nil {
			return nil, err
		}
	}
	m.slices = m.slices[:0]
	for i := range prefixes.count {
		start := len(m.bytes)
		m.bytes = partition.AppendClustering(m.bytes, w.table, prefixes.at(i))
		prefix := m.since(start)
		if w.clusteringRange == nil {
			m.slices = append(m.slices, partition.PrefixSlice(prefix))
		}
		for _, slice := range within {
			m.slices = append(m.slices, m.under(prefix, slice))
		}
		if m.isFull() {
			return nil, tooManyCombinations()
		}
	}
	slices.SortFunc(m.slices, func(a, b partition.Slice) int { return bytes.Compare(a.Start, b.Start) })
	return m.slices, nil
}

// under places a slice of the columns after a prefix under that prefix.
func (m *whereMemory) under(prefix []byte, slice partition.Slice) partition.Slice {
	if len(prefix) == 0 {
		return slice
	}
	join := func(suffix []byte) []byte {
		start := len(m.bytes)
		m.bytes = append(append(m.bytes, prefix...), suffix...)
		return m.since(start)
	}
	if len(slice.End) == 0 {
		return partition.Slice{Start: join(slice.Start), End: partition.Successor(prefix)}
	}
	return partition.Slice{Start: join(slice.Start), End: join(slice.End)}
}

// bindRange returns the disjoint slices that lie between a range's ends, as if its columns came first.
func (r *restriction) bindRange(env *expr.Env) ([]partition.Slice, error) {
	above, err := r.beyond(env, r.lower, true)
	if err != nil {
		return nil, err
	}
	below, err := r.beyond(env, r.upper, false)
	if err != nil {
		return nil, err
	}
	var between []partition.Slice
	for _, a := range above {
		for _, b := range below {
			if both, ok := a.Intersect(b); ok {
				between = append(between, both)
			}
		}
	}
	return between, nil
}

var everyRow = []partition.Slice{{}}

// beyond returns the rows whose values are above, or below, one end of a range.
//
// Tuples compare by value, whichever way each column is stored. So (a, b) > (1, 2) is one slice where a and b
// run the same way, and otherwise two: a > 1, and a = 1 AND b > 2. Each run of like columns gives one.
func (r *restriction) beyond(env *expr.Env, end *rangeEnd, above bool) ([]partition.Slice, error) {
	if end == nil {
		return everyRow, nil
	}
	values, err := r.appendValues(nil, env, end.operand, 1)
	if err != nil {
		return nil, err
	}
	var found []partition.Slice
	var key, equal []byte
	for i, value := range values {
		column, last := r.columns[i], i == len(values)-1
		key = column.Type.AppendKey(slices.Clip(key), value, column.Descending)
		if !last && r.columns[i+1].Descending == column.Descending {
			continue
		}
		from := partition.Bound{Prefix: key, Inclusive: last && end.inclusive}
		to := partition.Bound{Prefix: equal, Inclusive: true}
		if above == column.Descending {
			from, to = to, from
		}
		if slice, ok := partition.Between(from, to); ok {
			found = append(found, slice)
		}
		equal = key
	}
	return found, nil
}
