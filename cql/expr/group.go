package expr

import (
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

func (l *library) addAggregates() {
	aggregate := func(kind partition.FoldKind, result *types.Type, input ...*types.Type) *function {
		return &function{params: input, result: result, aggregate: true, fold: kind}
	}
	l.add(aggregate(partition.CountRows, types.Bigint), countRowsName)
	l.add(aggregate(partition.Count, types.Bigint, types.Blob), "count")
	for _, t := range numberTypes {
		l.add(aggregate(partition.Sum, t, t), "sum")
		l.add(aggregate(partition.Avg, t, t), "avg")
	}
	for name, kind := range map[string]partition.FoldKind{"min": partition.Min, "max": partition.Max} {
		l.addTemplate(func(s scope, call invocation, receiver *types.Type) (*function, error) {
			t, err := s.soleArgumentType(call, receiver)
			if err != nil {
				return nil, err
			}
			result, err := eval.ResultType(kind, t)
			return aggregate(kind, result, t), err
		}, name)
	}
}

// reduction is what a Group keeps of its rows: an aggregate that a selector calls, or the First value of an
// output that a selector reads outside of any.
type reduction struct {
	kind  partition.FoldKind
	input typed // zero for CountRows
}

// aggregated is the result of the reduction at an index.
type aggregated int

func (a aggregated) eval(env *Env) ([]byte, error) { return env.aggregates[a], nil }

func (s scope) aggregate(call invocation, f *function) (typed, error) {
	switch {
	case !s.selecting():
		return typed{}, cqlerr.Invalidf("The aggregate function in %s can only be used in the selection clause", call.expr)
	case s.inAggregate:
		return typed{}, cqlerr.Invalidf("%s cannot be used inside another aggregate function, or in GROUP BY", call.expr)
	}
	r := reduction{kind: f.fold}
	if len(call.args) > 0 {
		s.inAggregate = true
		input, err := s.operand(call.args[0], call.argumentName(0), f.params[0])
		if err != nil {
			return typed{}, err
		}
		if r.input = input; f.fold != partition.Count {
			r.input = typed{s.conform(input, f.params[0]), f.params[0]}
		}
	}
	return typed{aggregated(s.selection.reduce(r)), f.result}, nil
}

// reduce returns the index of a reduction. One of a plain output is kept once, however often it is selected.
func (s *Selection) reduce(r reduction) int {
	if _, plain := r.input.node.(output); plain {
		return s.laterReductions.intern(&s.reductions, r)
	}
	s.reductions = append(s.reductions, r)
	return len(s.reductions) - 1
}

// Aggregating reports whether the selection calls an aggregate function.
func (s *Selection) Aggregating() bool {
	return slices.ContainsFunc(s.reductions, func(r reduction) bool { return r.kind != partition.First })
}

// Folds returns the Read.Folds whose results Group.Merge takes. It is nil unless the selection is
// Aggregating and every aggregate's argument is a plain output.
func (s *Selection) Folds() []partition.Fold {
	if !s.Aggregating() {
		return nil
	}
	folds := make([]partition.Fold, len(s.reductions))
	for i, r := range s.reductions {
		index, plain := r.input.node.(output)
		if !plain && r.kind != partition.CountRows {
			return nil
		}
		folds[i] = partition.Fold{Kind: r.kind, Output: int(index)}
	}
	return folds
}

// Group reduces rows to one. Outside of aggregates, columns have the values of the first row.
type Group struct {
	selection    *Selection
	aggregators  []eval.Aggregator
	row, results [][]byte
}

// NewGroup returns an empty group.
func (s *Selection) NewGroup() *Group {
	g := &Group{
		selection:   s,
		aggregators: make([]eval.Aggregator, len(s.reductions)),
		row:         make([][]byte, len(s.Outputs)),
		results:     make([][]byte, len(s.reductions)),
	}
	for i, r := range s.reductions {
		g.aggregators[i].Reset(r.kind, r.input.typ)
	}
	return g
}

// Add takes in one row of outputs.
func (g *Group) Add(env *Env, row [][]byte) (err error) {
	env.setRow(row)
	for i, r := range g.selection.reductions {
		var value []byte
		if r.input.node != nil {
			if value, err = r.input.node.eval(env); err != nil {
				return err
			}
		}
		g.aggregators[i].Add(value)
	}
	return nil
}

// Merge takes in one row of partial results for Folds. Pages must be merged in the order of their rows.
func (g *Group) Merge(partials [][]byte) error {
	for i := range g.aggregators {
		if err := g.aggregators[i].Merge(partials[i]); err != nil {
			return err
		}
	}
	return nil
}

// AppendRow appends the group's result, which for no rows is counts and sums of zero beside nulls, and
// empties the group for further use.
func (g *Group) AppendRow(dst []byte, env *Env) (_ []byte, err error) {
	for i, r := range g.selection.reductions {
		if g.results[i], err = g.aggregators[i].Result(); err != nil {
			return nil, err
		}
		if r.kind == partition.First {
			g.row[r.input.node.(output)] = g.results[i]
		}
		g.aggregators[i].Reset(r.kind, r.input.typ)
	}
	env.aggregates = g.results
	return g.selection.AppendRow(dst, env, g.row)
}

// GroupKey compiles a function call in GROUP BY, such as floor(time, 1h), which must be monotonic in one
// column. It returns that column, adds it to the selection's outputs, and is evaluated with EvalRow.
func (c *Compiler) GroupKey(s *Selection, call syntax.Expr) (*Expr, *schema.Column, error) {
	key, err := scope{Compiler: c, selection: s, inAggregate: true}.operand(call, "GROUP BY", nil)
	if err != nil {
		return nil, nil, err
	}
	input := key.node
	for {
		applied, ok := input.(*application)
		if !ok || !applied.monotonic || slices.ContainsFunc(applied.args[1:], varies) {
			break
		}
		input = applied.args[0]
	}
	index, ok := input.(output)
	if !ok || s.Outputs[index].Kind != partition.Value {
		return nil, nil, cqlerr.Invalidf("GROUP BY cannot use %s: it takes only monotonic functions of one clustering column, "+
			"which are floor, to_date, to_timestamp and to_unix_timestamp", call)
	}
	return &Expr{Type: key.typ, name: "GROUP BY", root: key.node}, c.Table.ColumnByID(s.Outputs[index].Column), nil
}

// varies reports whether a node may differ from one row to the next. It errs towards true.
func varies(n node) bool {
	switch n := n.(type) {
	case constant, *required:
		return false
	case *reread:
		return varies(n.node)
	case *application:
		return n.volatile || slices.ContainsFunc(n.args, varies)
	}
	return true
}

// EvalRow returns the value of a GroupKey for one row of outputs.
func (e *Expr) EvalRow(env *Env, row [][]byte) ([]byte, error) {
	env.setRow(row)
	return e.Eval(env)
}
